# shellcheck shell=bash
# Looking at and changing messages by id or by state.

# Leaves the queue "jobs" with r1, r2 ready, d1, d2 delayed and b1, b2 buried.
fill_each_state() {
    ringlane create jobs --memory
    printf '%s\n' b1 b2 r1 r2 | ringlane put jobs --lines
    printf '%s\n' d1 d2 | ringlane put jobs --lines --delay 1h
    ringlane take jobs -n 2 --bury "not now" >/dev/null
}

# browsed QUEUE [OPTION]...: the bodies on one line.
browsed() {
    ringlane browse --json "$@" | jq -rs 'map(.body) | join(" ")'
}

# id_of BODY
id_of() {
    ringlane browse jobs --json | jq -r --arg body "$1" 'select(.body == $body).id'
}

test_browse_selects_by_state_and_consumes_nothing() {
    fill_each_state
    equal "$(browsed jobs)" "r1 r2 d1 d2 b1 b2"
    equal "$(browsed jobs -n 3)" "r1 r2 d1"
    equal "$(browsed jobs --state buried,ready)" "r1 r2 b1 b2"
    equal "$(browsed jobs --state delayed --state taken)" "d1 d2"
    equal "$(ringlane browse jobs --state buried -n 1 | tr -s ' ' | tail -n 1 | sed 's/^ //')" \
        "$(id_of b1) buried 0 1 2 B b1 [not now]"
    equal "$(ringlane take jobs --json | jq -c '[.body, .attempt]')" '["r1",1]'
}

test_peek_finds_a_message_in_any_state() {
    fill_each_state
    for pair in r2=ready d2=delayed b2=buried; do
        equal "$(ringlane peek jobs "$(id_of "${pair%=*}")" --json | jq -r '"\(.body)=\(.state)"')" \
            "$pair"
    done
    equal "$(queue_stat '[.ready, .delayed, .buried]')" "[2,2,2]"
    exits 3 ringlane peek jobs 18446744073709551615
    holds err 18446744073709551615
}

test_what_users_wrote_stays_text() {
    local odd=$'a\e[2J\n\xff' shown='a\x1b[2J\x0a\xff' id
    ringlane create jobs --memory
    printf '%s\0%0100d' "$odd" 0 >body
    id=$(ringlane put jobs --header "$odd=v"$'\e' --print-id <body)
    ringlane take jobs --bury "$odd" >/dev/null
    ringlane schedule jobs "$odd" x --every 1h

    ringlane peek jobs "$id" --raw | cmp - body
    equal "$(ringlane peek jobs "$id" --json | jq -r '.reason, .headers[0].name, .body_base64')" \
        "$shown"$'\n'"$shown"$'\n'"$(base64 -w0 body)"
    ringlane browse jobs >text
    holds text "$shown\\x00$(printf '%052d' 0)...  [$shown]"
    ringlane schedules jobs >>text
    ringlane peek jobs "$id" >>text
    holds text 'value v\x1b'
    exits 1 grep '[^[:print:]]' text
    ringlane peek jobs "$(printf 'a\0b' | ringlane put jobs --print-id)" >text
    holds text 'a\x00b'
}

test_delete_goes_on_past_a_missing_id() {
    fill_each_state
    local gone
    gone=$(id_of r1)
    equal "$(ringlane delete jobs "$gone")" "deleted 1"
    exits 3 ringlane delete jobs "$(id_of d1)" "$gone" "$(id_of b2)" --json
    holds err "$gone"
    equal "$(cat out) $(browsed jobs)" '{"deleted":2} r2 d2 b1'
}

test_a_taken_message_is_left_to_its_holder() {
    ringlane create jobs --memory
    ringlane create other --memory
    hold_a_message
    exits 1 ringlane delete jobs "$(cat held)"
    holds err taken
    exits 1 ringlane move jobs other "$(cat held)"
    equal "$(ringlane purge jobs)" "purged 0"
    cat <&3 >/dev/null
    ends 0 $!
}

test_purge_removes_the_states_that_it_is_given() {
    fill_each_state
    equal "$(ringlane purge jobs --state delayed --json) $(browsed jobs)" '{"purged":2} r1 r2 b1 b2'
    ringlane put jobs d3 --delay 1h
    equal "$(ringlane purge jobs)" "purged 5"
    equal "$(browsed jobs)$(ringlane check)" ok
}

test_kick_takes_ids_a_count_or_all() {
    fill_each_state
    equal "$(ringlane kick jobs -n 1)" "kicked 1"
    equal "$(ringlane kick jobs "$(id_of d2)")" "kicked 1"
    equal "$(ringlane kick jobs --all --json)" '{"kicked":1}'
    exits 1 ringlane kick jobs "$(id_of r1)"
    equal "$(ringlane kick jobs --all --state delayed)" "kicked 1"
    equal "$(take_bodies)" '["r1","r2","b1","d2","b2","d1"]'
}

test_move_takes_ids_a_count_or_all() {
    fill_each_state
    exits 3 ringlane move jobs other --all
    holds err "ringlane create other"
    ringlane create other --memory
    equal "$(ringlane move jobs other "$(id_of d2)")" "moved 1"
    equal "$(ringlane move jobs other -n 1 --state buried)" "moved 1"
    equal "$(ringlane move jobs other --all --json)" '{"moved":2}'
    equal "$(browsed jobs), $(browsed other --state ready)" "d1 b2, d2 b1 r1 r2"
}

test_move_stops_at_a_full_queue_and_loses_nothing() {
    ringlane create jobs --memory
    ringlane create other --memory --max-messages 2
    seq 5 | ringlane put jobs --lines
    exits 4 ringlane move jobs other --all
    equal "$(cat out), $(browsed other), $(browsed jobs)" "moved 2, 1 2, 3 4 5"
}

test_dead_letters_can_be_replayed() {
    ringlane create jobs --memory --max-attempts 1 --dead-letter failed
    ringlane put jobs again --priority 3 --header k=v
    ringlane take jobs --fail broken >/dev/null
    equal "$(ringlane move failed jobs --all)" "moved 1"
    equal "$(ringlane take jobs --json | jq -c '[.attempt, .priority, .headers[0].value, .cause]')" \
        '[1,3,"v",null]'
}
