rollcall_folder(report/model PUBLIC rollcall_core rollcall_history rollcall_judge PRIVATE rollcall_system rollcall_tuning)

include(Embed)
file(GLOB assets CONFIGURE_DEPENDS ../assets/*)
rollcall_embed(rollcall_report_model report/model/assets.hpp rollcall::reports::assets ${assets})
