#pragma once

namespace rollcall {

/// The key of a note on what the run measured or met. It comes too late for the header, and is shown under the verdict.
constexpr const char* closing_note_key = "note.closing";

}  // namespace rollcall
