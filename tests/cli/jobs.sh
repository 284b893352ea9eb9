# shellcheck shell=bash
# What a message carries, when it is delivered, and the ways in which take settles it.

test_higher_priorities_come_first() {
    ringlane create jobs --memory
    for priority in 0 255 5; do
        ringlane put jobs $priority --priority $priority
    done
    equal "$(ringlane take jobs --all --json | jq -cs 'map([.body, .priority])')" \
        '[["255",255],["5",5],["0",0]]'
}

test_a_delayed_message_is_never_early() {
    ringlane create jobs --memory
    local start_us=${EPOCHREALTIME/./}
    ringlane put jobs later --delay 1h
    ringlane put jobs soon --delay 300ms
    equal "$(ringlane take jobs --wait 20s)" soon
    ((${EPOCHREALTIME/./} - start_us >= 300000))
    exits 4 ringlane take jobs
}

test_at_delivers_at_that_time_or_now_if_it_has_passed() {
    ringlane create jobs --memory
    local due=$((EPOCHSECONDS + 3600)) id
    id=$(ringlane put jobs later --at "$(date -d @$due -Iseconds)" --print-id)
    ringlane put jobs late --at 2001-01-01
    equal "$(take_bodies)" '["late"]'
    local error=$(($(date -d "$(ringlane peek jobs "$id" --json | jq -r .due_at)" +%s) - due))
    ((error >= -1 && error <= 1))
}

# time_is TYPED SHOWN: a time header, unlike a due time, comes back exactly.
time_is() {
    ringlane put jobs x --header "t:time=$1"
    equal "$1 is $(ringlane take jobs --json | jq -r '.headers[0].value')" "$1 is $2"
}

test_times_are_read_as_people_type_them() {
    ringlane create jobs --memory
    export TZ=CET-1CEST,M3.5.0,M10.5.0/3
    local typed
    for typed in 2030-01-31T09:30:00Z 2030-01-31t09:30z "2030-01-31 09:30:00 UTC" @1896082200 \
        2030-01-31T10:30:00+01:00 "2030-01-31 04:00:00 -0530" "2030-01-31 11:30:00+02" \
        "2030-1-31 9:30 GMT" "2030-01-31 11:30 UTC+2" 20300131T093000Z "2030-01-31 10:30" \
        2030-01-31T09:30:00.000Z; do
        time_is "$typed" 2030-01-31T09:30:00Z
    done
    time_is 2030-07-01 2030-06-30T22:00:00Z
    time_is "2028-02-29 24:00Z" 2028-03-01T00:00:00Z
    time_is 2016-12-31T23:59:60Z 2017-01-01T00:00:00Z
    time_is 2030-01-31T09:30:00,0000000019+00:00 2030-01-31T09:30:00.000000001Z
    time_is @1.05 1970-01-01T00:00:01.050Z
    exits 2 ringlane put jobs x --at "2030-03-31 02:30"
    holds err "clocks go forward"
}

test_an_expired_message_goes_to_the_dead_letter_queue() {
    ringlane create jobs --memory --dead-letter failed
    ringlane put jobs stale --ttl 1ms
    ringlane put jobs fresh --ttl 1h
    sleep 0.05
    equal "$(take_bodies)" '["fresh"]'
    equal "$(ringlane take failed --wait 20s --json | jq -c '[.body, .cause, .origin]')" \
        '["stale","expired","jobs"]'
}

test_headers_keep_their_types_and_order() {
    ringlane create jobs --memory
    seq 2 | ringlane put jobs --lines --header 'to=a=b:c' --header to= --header n:int=-7 \
        --header r:real=2.5 --header ok:bool=TRUE --header dc:title:string=é \
        --header b:bytes=AP8+/w== --header b:bytes=aGk --header $'odd=\xff'
    equal "$(ringlane take jobs --all --json |
        jq -r '.headers | map([.name, .type, .value // .value_base64] | tojson)[]' | tail -n 9)" \
        '["to","string","a=b:c"]
["to","string",""]
["n","integer",-7]
["r","real",2.5]
["ok","boolean",true]
["dc:title","string","é"]
["b","bytes","AP8+/w=="]
["b","bytes","aGk="]
["odd","string","/w=="]'
}

test_oversized_headers_put_nothing() {
    ringlane create jobs --memory
    exits 1 ringlane put jobs x --header "big=$(printf '%070000d' 0)"
    holds err header
    equal "$(queue_stat .total_put)" 0
}

test_a_duplicate_is_not_put_and_reports_the_first_id() {
    ringlane create jobs --memory
    ringlane put jobs first --dedup-key k --json >first.json
    equal "$(jq -c '[.put, .duplicate]' first.json)" "[1,false]"
    equal "$(ringlane put jobs second --dedup-key k --json)" \
        "$(jq -c '{put: 0, id, duplicate: true}' first.json)"
    ringlane put jobs third --dedup-key other
    equal "$(take_bodies) $(queue_stat .total_duplicates)" '["first","third"] 1'
}

test_put_prints_the_id_of_each_line() {
    ringlane create jobs --memory
    seq 3000 | ringlane put jobs --lines --print-id >ids
    ringlane take jobs --all --json | jq -r .id | cmp - ids
    exits 1 bash -c 'ringlane put jobs x --print-id >/dev/full'
    holds err "cannot write"
}

test_take_shows_when_a_message_was_put() {
    ringlane create jobs --memory
    local before=$((EPOCHSECONDS - 1)) put_at
    ringlane put jobs x
    put_at=$(date -d "$(ringlane take jobs --json | jq -r .put_at)" +%s)
    ((put_at >= before && put_at <= EPOCHSECONDS))
}

test_release_costs_each_message_one_attempt() {
    ringlane create jobs --memory
    seq 3 | ringlane put jobs --lines
    ringlane take jobs -n 10 --release | cmp - <(seq 3)
    equal "$(ringlane take jobs --release --delay 1h)" 1
    equal "$(ringlane take jobs --all --json | jq -cs 'map([.body, .attempt])')" '[["2",2],["3",2]]'
    equal "$(queue_stat '[.delayed, .total_released]')" "[1,4]"
}

test_a_failing_message_is_retried_and_then_dead_lettered() {
    ringlane create jobs --memory --max-attempts 2 --backoff-delay 50ms --dead-letter failed
    local id
    id=$(ringlane put jobs poison --print-id)
    ringlane take jobs --fail first >/dev/null
    equal "$(ringlane take jobs --wait 20s --fail second --json |
        jq -c '[.attempt, .cause, .reason]')" '[2,"failed","first"]'
    equal "$(ringlane take failed --json |
        jq -c '[.body, .cause, .reason, .origin, .origin_id, .origin_attempts]')" \
        "[\"poison\",\"failed\",\"second\",\"jobs\",\"$id\",2]"
    equal "$(queue_stat '[.total_failed, .total_given_up, .total_dead_lettered, .total_done]')" \
        "[2,1,1,1]"
}

test_take_reports_a_lease_that_it_lost() {
    ringlane create jobs --memory --ttr 1s
    hold_a_message
    eventually prints 1 queue_stat .total_timed_out
    cat <&3 >/dev/null
    ends 1 $!
    equal "$(ringlane take jobs --json | jq -c '[.attempt, .cause]')" '[2,"timed_out"]'
}

test_an_output_that_is_broken_already_costs_no_attempt() {
    ringlane create jobs --memory --max-attempts 1
    seq 3 | ringlane put jobs --lines
    open_broken_pipe
    for redirection in '>/dev/full' '>&-' '>&3'; do
        exits 1 bash -c "ringlane take jobs --all --bury why $redirection"
    done
    equal "$(queue_stat '[.ready, .total_taken]')" "[3,0]"
}

test_a_waiting_take_notices_that_its_reader_left() {
    ringlane create jobs --memory
    ringlane put jobs first
    exits 1 bash -o pipefail -c 'ringlane take jobs --all --wait forever | head -n 1'
    holds err "Broken pipe"
    equal "$(cat out)" first
}

test_a_write_that_fails_midway_costs_few_attempts() {
    ringlane create jobs --memory --max-attempts 1
    seq -f %099g 3000 | ringlane put jobs --lines
    exits 1 bash -c 'ulimit -f 1; ringlane take jobs --all'
    equal "$(queue_stat '[.total_acked, .total_taken <= 21, .ready, .buried]')" "[10,true,2990,0]"
    ringlane take jobs --all | sort | cmp - <(seq -f %099g 11 3000)
}

test_take_escapes_a_body_on_a_terminal() {
    ringlane create jobs --memory
    printf 'é\e[2J\0' | ringlane put jobs
    equal "$(script -qec 'ringlane take jobs' /dev/null </dev/null)" $'é\\x1b[2J\\x00\r'
}
