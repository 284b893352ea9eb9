# shellcheck shell=bash
# Consumer groups: who gets which entry, and what stays pending.

# team VERB [ARGUMENT...]: runs a verb on the group "team" of the stream "log".
team() {
    ringlane group "$1" log team "${@:2}"
}

# team_stat FILTER
team_stat() {
    team stat --json | jq -cr "$1"
}

# start_team COUNT [OPTION...]: the entry 1-N has the body N.
start_team() {
    seq "$1" | ringlane append log --lines --id 1-1
    team create "${@:2}"
}

test_consumers_share_the_entries_and_their_acks_are_on_disk() {
    start_team 5000
    equal "$(team take ann)" 1
    team take bob -n 2999 | cmp - <(seq 2 3000)
    lose_the_memory
    equal "$(team_stat '[.position, .lag, .pending, .consumers]')" '["1-3000",2000,0,2]'
    team take ann --all | cmp - <(seq 3001 5000)
    exits 4 team take ann
    exits 0 team take ann --all
    team take bob --wait 20s --json >seen &
    ringlane append log late --id 2
    ends 0 $!
    equal "$(<seen)" \
        '{"id":"2-0","number":5001,"attempt":1,"headers":[],"size_bytes":4,"body":"late"}'
}

test_pending_entries_are_acked_or_failed_by_id() {
    start_team 3 --backoff none --max-attempts 2 --dead-letter jobs
    equal "$(team take ann -n 3 --no-ack --show-id)" $'1-1\t1\n1-2\t2\n1-3\t3'
    exits 1 team ack 1-1 --consumer bob
    exits 3 team ack 1-1 9 1-2
    equal "$(cat out)" "acked 2"
    equal "$(team fail ann 1-3 --reason $'no\nluck')" "failed 1"
    equal "$(team pending --json | jq -c 'del(.idle_ns)')" \
        '{"id":"1-3","state":"ready","attempt":1,"consumer":"ann","reason":"no\nluck"}'
    equal "$(team pending | sed '1d; s/.* //')" 'no\x0aluck'
    equal "$(team pending --state taken --json)" ""
    equal "$(team take bob --no-ack)" 3
    team fail bob 1-3 >/dev/null
    equal "$(ringlane take jobs --wait 20s)" 3
}

test_entries_are_claimed_by_id_or_when_idle() {
    start_team 5
    team take ann --all --no-ack >/dev/null
    exits 0 team claim bob --min-idle 1h
    equal "$(cat out)" ""
    exits 1 team claim bob 1-1 --min-idle 1h
    exits 3 team claim bob 9-9 1-2 --show-id
    equal "$(cat out)" $'1-2\t2'
    equal "$(team consumers --json | jq -c 'map([.name, .taken])')" '[["ann",4],["bob",1]]'

    ringlane delete log 1-1 >/dev/null
    exits 0 team claim cy --min-idle 0 -n 2 --ack
    equal "$(cat out)" $'2\n3'
    holds err "1-1 has left the stream"
    equal "$(team remove-consumer ann)" "released 2"
    equal "$(team take bob --all | sort)" $'4\n5'
    equal "$(team_stat .pending)" 0
}

test_only_what_was_written_out_is_acked() {
    ringlane init --budget 4MiB --prefault # The limit on files would stop its growth too.
    ringlane create log --stream --memory
    seq -f %09g 1000 | ringlane append log --lines
    team create
    exits 1 bash -c 'ringlane group take log team ann --all >/dev/full'
    equal "$(team_stat .lag)" 1000
    (exits 1 unable_to_write team take ann --all)
    equal "$(wc -c <out) $(team_stat '[.total_acked, .taken]')" "1024 [102,0]"
    team take bob --all | sort | cmp - <(seq -f %09g 103 1000)
}

test_groups_begin_and_seek_where_they_are_told() {
    start_team 5 --after 1-3
    ringlane group create log late --from '$'
    exits 0 team create --from -
    holds err "stays where it is"
    equal "$(ringlane group ls log | tr -s ' ' | sed 1d)" $' 0 0 0 0 1-5 late\n 2 0 0 0 1-3 team'
    team seek 1-2
    equal "$(team take ann)" 2
    team seek 1-4 --after
    equal "$(team take ann)" 5
    equal "$(team seek - --json | jq .lag)" 5
    equal "$(team configure --ttr 30s --json | jq .ttr_ns)" 30000000000
    exits 1 team create --ttr 1s

    team drop
    equal "$(ringlane group list log --json | jq -c 'map(.name)')" '["late"]'
    exits 3 team take ann
    holds err "ringlane group create log team"
    exits 3 ringlane group create nothing team
    holds err "ringlane create nothing --stream"
}
