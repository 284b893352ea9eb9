# shellcheck shell=bash
# A queue's settings, from create and configure, and the figures that stat shows.

test_create_applies_job_settings_and_names_a_conflict() {
    local create=(ringlane create jobs --memory --ttr 1.5h --ttl 7d --max-attempts 3
        --dead-letter failed --backoff fixed --backoff-delay 500ms --max-backoff 2s
        --dedup-window 1m --weights '5=2, 9=4')
    "${create[@]}"
    "${create[@]}"
    equal "$(queue_stat '[.ttr_ns, .ttl_ns, .backoff_ns, .max_backoff_ns, .dedup_window_ns] |
        map(. / 1e9)')" "[5400,604800,0.5,2,60]"
    equal "$(queue_stat '[.max_attempts, .dead_letter, .backoff, .weights]')" \
        '[3,"failed","fixed",{"9":4,"5":2}]'
    equal "$(ringlane stat jobs | grep -E '^(tt._ns|backoff_ns|weights)' | tr -s ' ')" \
        $'ttr_ns 1.5h\nttl_ns 7d\nbackoff_ns 500ms\nweights.9 4\nweights.5 2'
    equal "$(ringlane ls --json | jq -c 'map(.name)')" '["failed","jobs"]'
    exits 1 ringlane create jobs --memory --max-attempts 4
    holds err max_attempts
}

test_configure_changes_only_what_it_is_given() {
    ringlane create jobs --memory --ttr 5s --max-messages 2 --drop-oldest
    equal "$(ringlane configure jobs --ttl 1h --json |
        jq -c '[.ttr_ns, .ttl_ns, .max_messages, .max_attempts, .drop_oldest]')" \
        "[5000000000,3600000000000,2,20,true]"
    exits 3 ringlane configure other --ttl 1h
}

test_configure_removes_settings() {
    ringlane create jobs --memory --ttr 5s --ttl 1h --dead-letter failed --weights 1=2 \
        --max-messages 1 --max-bytes 1
    ringlane configure jobs --ttr none --ttl none --dead-letter none --weights none \
        --max-messages unlimited --max-bytes none --max-attempts unlimited --max-memory unlimited
    equal "$(queue_stat '[.ttr_ns, .ttl_ns, .dead_letter, .max_messages, .max_bytes,
        .max_attempts, .max_memory_bytes] | unique')" "[null]"
    equal "$(queue_stat .weights)" "{}"
    seq 10 | ringlane put jobs --lines --no-wait
}

test_configure_undoes_drop_oldest() {
    ringlane create jobs --memory --max-messages 1 --drop-oldest
    seq 2 | ringlane put jobs --lines --no-wait
    ringlane configure jobs --wait-when-full
    exits 4 ringlane put jobs 3 --no-wait
    equal "$(take_bodies)" '["2"]'
}

test_a_raised_limit_frees_a_waiting_put() {
    ringlane create jobs --memory --max-messages 1
    ringlane put jobs --lines --priority 7 --print-id < <(seq 2) >ids 2>/dev/null &
    eventually prints 1 queue_stat .waiting_producers
    ringlane configure jobs --max-messages 2
    ends 0 $!
    equal "$(ringlane take jobs --all --json | jq -r 'select(.priority == 7).id')" "$(cat ids)"
}

test_weights_let_a_low_lane_in() {
    ringlane create jobs --memory --weights 9=2
    printf 'low\n%.0s' 1 2 | ringlane put jobs --lines
    printf 'high\n%.0s' 1 2 3 4 | ringlane put jobs --lines --priority 9
    equal "$(take_bodies)" '["high","high","low","high","high","low"]'
}

test_stat_and_ls_count_each_state_and_lane() {
    ringlane create jobs --memory
    seq 3 | ringlane put jobs --lines --priority 9
    seq 4 | ringlane put jobs --lines --delay 1h
    ringlane take jobs --bury why >/dev/null
    equal "$(queue_stat '[.ready, .taken, .delayed, .buried, .oldest_age_ns > 0]')" "[2,0,4,1,true]"
    equal "$(queue_stat '.lanes | map([.priority, .ready, .taken, .delayed, .buried])')" \
        "[[9,2,0,0,1],[0,0,0,4,0]]"
    exits 0 ringlane stat jobs
    holds out "priority 9, ready 2, taken 0, delayed 0, buried 1"
    equal "$(ringlane ls | tr -s ' ' | cut -d ' ' -f 2-5)" $'READY TAKEN DELAYED BURIED\n2 0 4 1'
}

test_stat_shows_who_holds_what() {
    ringlane create jobs --memory
    hold_a_message
    equal "$(queue_stat '[.handles, (.holders[] | .pid, .leases, .ids[], .waiting)]')" \
        "[1,$!,1,\"$(cat held)\",false]"
    equal "$(ringlane peek jobs "$(cat held)" --json | jq .holder)" \
        "$(queue_stat '.holders[0].holder')"
    exits 0 ringlane stat jobs
    holds out "pid $!, waiting false, leases 1, ids $(cat held)"
}

test_ready_limits_and_lanes_are_set_shown_and_applied() {
    ringlane create jobs --transient --max-ready 2 --max-priority 0 --dead-letter spill --label mine
    equal "$(queue_stat '[.transient, .durable, .max_ready, .overflow, .max_priority, .label]')" \
        '[true,false,2,"drop-head",0,"mine"]'
    seq 2 | ringlane put jobs --lines
    ringlane put jobs 3 --priority 9
    ringlane configure jobs --overflow refuse
    exits 1 ringlane put jobs 4
    holds err refused
    equal "$(take_bodies)" '["2","3"]'
    equal "$(ringlane take spill --json | jq -c '[.body, .cause]')" '["1","overflowed"]'

    ringlane configure jobs --max-ready unlimited --max-ready-bytes 0 --ttl 0
    equal "$(queue_stat '[.max_ready, .max_ready_bytes, .ttl_ns, .total_refused]')" "[null,0,0,1]"
    exits 2 ringlane configure jobs --auto-delete
    exits 2 ringlane create events --stream --auto-delete
}

test_a_rejected_message_goes_round_with_its_history() {
    ringlane create wait --memory --ttl 0 --dead-letter-by-key --dead-letter-key jobs
    ringlane create jobs --memory --dead-letter wait
    ringlane put jobs body --header table:opaque=AAE=
    ringlane take jobs -n 2 --reject later >/dev/null
    equal "$(ringlane take jobs --json |
        jq -c '[.headers[0].value_base64, (.deaths[] | .queue, .cause, .count)]')" \
        '["AAE=","wait","expired",2,"jobs","rejected",2]'
}

test_a_worker_is_a_consumer_and_a_take_is_not() {
    ringlane create jobs --memory --auto-delete
    ringlane exchange events --auto-delete --internal --transient
    ringlane bind events jobs key
    equal "$(ringlane exchange events --json | jq -c '[.auto_delete, .internal, .transient]')" \
        "[true,true,true]"
    exits 1 ringlane drop events --exchange --if-unused
    seq 2 | ringlane put jobs --lines
    ringlane take jobs >/dev/null
    exits 1 ringlane drop jobs --if-empty
    ringlane work jobs -j 2 -- true &
    eventually prints 2 queue_stat .consumers
    exits 1 ringlane drop jobs --if-unused
    kill $!
    wait $!
    exits 3 ringlane stat jobs
    equal "$(ringlane exchanges --json)" "[]"
}
