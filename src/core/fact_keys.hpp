#pragma once

namespace rollcall {

/// The key of a note that is written after the header has been printed, and so is shown under the verdict.
constexpr const char* closing_note_key = "note.closing";

}  // namespace rollcall
