// Makes the site's tuner part of a net plugin, as AWS's is. The stand-in only looks whether the symbol is there.

extern "C" {
[[gnu::visibility("default")]] const char* ncclNetPlugin_v8 = "site";
}
