; --gc-polls must report that gc.safepoint_poll is missing, not crash.
; flags: --gc-polls
; error: `gc.safepoint_poll`, which is missing

define void @needs_a_poll() gc "statepoint-example" {
  ret void
}
