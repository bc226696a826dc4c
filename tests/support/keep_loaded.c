// Linked into the sanitized programs. A leak can be suppressed only by the name of a library that is still loaded, and
// Open MPI unloads its plugins.
int dlclose(void* handle) {
    (void)handle;
    return 0;
}
