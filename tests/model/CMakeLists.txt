# Spin models of the shared-memory protocols. Start reading at steps.pml.
#
# A scene is one model with one cast of processes. Its search must be complete and
# find nothing. Each of its FAULTS breaks the protocol on purpose, and must be found.
#
# To try a larger cast by hand, run the script `check` that is beside this file.
find_program(SPIN spin REQUIRED)

function(add_search name)
  add_test(NAME model.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${CMAKE_CURRENT_BINARY_DIR}/${name} ${ARGN})
  set_tests_properties(model.${name} PROPERTIES LABELS model TIMEOUT 180
                       ENVIRONMENT "SPIN=${SPIN};CC=${CMAKE_C_COMPILER}")
endfunction()

function(add_scene model scene)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "WITH;FAULTS")
  add_search(${model}.${scene} ${model} ${arg_WITH})
  foreach(fault ${arg_FAULTS})
    string(TOLOWER ${fault} name)
    add_search(${model}.${scene}.finds_${name} ${model} ${arg_WITH} FAULT_${fault})
  endforeach()
endfunction()

add_scene(ring racing_producers
  WITH PRODUCERS=2 CONSUMERS=1 TAKES=2 REAPERS=1 DEATHS=1
  FAULTS COMMIT_BEFORE_WRITE COMMIT_IS_A_STORE WRITER_IS_NEVER_PASSED WRITER_IS_PASSED_UNVOIDED
         NOTED_CLAIM_COUNTS_AS_WON)
add_scene(ring racing_consumers
  WITH PRODUCERS=2 CONSUMERS=2 TAKES=1 REAPERS=0 DEATHS=0
  FAULTS TAKE_IS_A_STORE)
add_scene(ring racing_reapers
  WITH PRODUCERS=1 CONSUMERS=1 TAKES=1 REAPERS=2 DEATHS=2
  FAULTS ACK_IS_NOT_POSTED NOTE_COMES_DOWN_FIRST)

add_scene(move release
  WITH OWNER_IS_DEAD=0 HELD=2 REAPERS=1 CONSUMERS=1 REUSE=0 RETRIES=1 DEATHS=1
  FAULTS COMMIT_IGNORES_ABORT HELPER_DOES_NOT_ABORT CONSUMER_WAITS_FOR_MOVER
         POSTED_ACK_IS_NOT_FINISHED HINT_SET_BEFORE_CLAIM)
add_scene(move racing_clearers
  WITH OWNER_IS_DEAD=0 HELD=1 REAPERS=0 CONSUMERS=2 REUSE=0 RETRIES=1 DEATHS=0
  FAULTS HINT_CLEARED_IN_ONE_STEP)
add_scene(move racing_reapers
  WITH OWNER_IS_DEAD=1 HELD=2 REAPERS=2 CONSUMERS=0 REUSE=0 RETRIES=1 DEATHS=1
  FAULTS SOURCE_LOCK_IS_A_STORE)
add_scene(move record_reuse
  WITH OWNER_IS_DEAD=0 HELD=1 REAPERS=2 CONSUMERS=0 REUSE=1 RETRIES=1 DEATHS=2
  FAULTS REAPING_IS_NOT_CHECKED)

add_scene(segments first_links
  WITH LINKED_AT_START=0 PRODUCERS=2 CONSUMERS=1 DEATHS=1
  FAULTS LINK_IS_NOT_FINISHED)
add_scene(segments dead_producer
  WITH LINKED_AT_START=1 PRODUCERS=1 CONSUMERS=1 REAPERS=1 DEATHS=2)
add_scene(segments whole_life
  WITH LINKED_AT_START=1 PRODUCERS=1 CONSUMERS=2 EVICTORS=1 DEATHS=1)
add_scene(segments last_one_out
  WITH LINKED_AT_START=2 CONSUMERS=2 REAPERS=1 DEATHS=2
  FAULTS MARK_ALONE_MEANS_PASSED PIN_IS_CLEARED_BEFORE_COLLECT END_IS_NOT_CHECKED_AGAIN)
add_scene(segments racing_reapers
  WITH LINKED_AT_START=2 CORPSES=1 CONSUMERS=1 REAPERS=2 DEATHS=1
  FAULTS BORROWER_DOES_NOT_SIGN REAPER_COLLECTS_UNPINNED)
add_scene(segments eviction
  WITH LINKED_AT_START=2 CONSUMERS=1 LESSEES=1 RESTERS=1 EVICTORS=1 DEATHS=1
  FAULTS NO_MEMBARRIER FENCED_IS_NOT_REVISITED)
add_scene(segments eviction_during_recovery
  WITH LINKED_AT_START=2 FIRST_IS_PASSED CORPSES=1 RESTERS=1 EVICTORS=1 REAPERS=1 DEATHS=1)

add_scene(heap dissolve
  WITH ALLOCATORS=3
  FAULTS SPAN_IS_NOT_READ_AGAIN CLOSING_IS_NOT_CANCELLED NO_NONCE)

add_scene(wake messages
  WITH WAITERS=2 WAKERS=2 SIDE_PUT=0 CANCEL=0 BOUNDED_SLEEP=0 DEATHS=0
  FAULTS NO_TRY_AFTER_ARMING FLAG_BEFORE_MARK NO_SECOND_SEARCH WAKE_UP_IS_NOT_PASSED_ON)
add_scene(wake room
  WITH WAITERS=2 WAKERS=1 SIDE_PUT=1 CANCEL=0 BOUNDED_SLEEP=0 DEATHS=0
  FAULTS ROOM_IS_NOT_PASSED_ON)
add_scene(wake cancel
  WITH WAITERS=2 WAKERS=1 SIDE_PUT=0 CANCEL=1 BOUNDED_SLEEP=0 DEATHS=0
  FAULTS CANCEL_LEAVES_THE_MARK)
add_scene(wake deaths
  WITH WAITERS=2 WAKERS=2 SIDE_PUT=0 CANCEL=0 BOUNDED_SLEEP=1 DEATHS=2
  FAULTS SLEEP_IS_UNBOUNDED)
