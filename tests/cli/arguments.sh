# shellcheck shell=bash
# The command line: help, units, and what is said about bad input.

test_version_is_text_or_json() {
    local version
    version=$(ringlane --version --json | jq -r .version)
    [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+$ ]]
    equal "$(ringlane --version)" "ringlane $version"
}

test_every_command_has_help() {
    ringlane --help >overview
    for command in init create put take ls stat info check gc drop destroy configure browse peek \
        kick move delete purge schedule unschedule schedules export import compact exchange \
        exchanges bind unbind publish subscribe append read trim group; do
        holds overview "  $command "
        exits 0 ringlane "$command" --help
        holds out "Usage: ringlane $command "
        holds out --json
    done
    ringlane group --help >overview
    for verb in create configure take ack fail claim pending consumers remove-consumer seek stat \
        ls drop; do
        holds overview "  group $verb "
        exits 0 ringlane group "$verb" --help
        holds out "Usage: ringlane group $verb STREAM"
    done
    [[ ! -e store ]]
}

test_common_options_go_before_or_after_the_command() {
    ringlane --store other create jobs --memory
    ringlane put --store other jobs hello
    equal "$(ringlane --json stat jobs --store=other | jq .ready)" 1
    [[ ! -e store ]]
}

# refused TEXT ARGUMENT...
refused() {
    exits 2 ringlane "${@:2}"
    holds err "$1"
    [[ ! -s out && ! -e store ]]
}

test_bad_command_lines_name_the_fault() {
    refused "a command is needed"
    refused "unknown command 'push'" push
    refused "unknown option '--fast'" put jobs --fast
    refused "unknown option '-x'" take jobs -x
    refused "--wait needs a value" take jobs --wait
    refused "--count needs a value" take jobs -n
    refused "--all takes no value" take jobs --all=yes
    refused "needs the name of a queue" stat
    refused "unexpected argument 'jobs'" ls jobs
    refused "quote a body" put jobs hello world
    refused "--lines < FILE" put jobs --lines file.txt
    refused "-n and --all" take jobs -n 2 --all
    refused "--raw and --json" take jobs --raw --json
    refused "--timeout and --no-wait" put jobs x --timeout 1s --no-wait
    refused "not 0" create "" --memory
    refused "not 256" create "$(printf '%0256d' 0)" --memory
    refused "'' for --store" ls --store ""
    refused "'sideways' for --numa" init --numa sideways
    refused "--numa-nodes needs --numa" init --numa-nodes 0
    refused "--huge-pages needs --prefault" init --huge-pages
    refused "--yes" destroy
    refused "unexpected argument 'two'" export one two
    refused "cannot be empty" import ""
    refused "--json and an export to standard output" export --json
}

test_bad_job_command_lines_name_the_fault() {
    refused "needs a setting" configure jobs
    refused "unknown option '--alignment'" configure jobs --alignment 64
    refused "--drop-oldest and --wait-when-full" configure jobs --drop-oldest --wait-when-full
    refused "--delay and --at" put jobs x --delay 1s --at @5
    refused "--dedup-key and --lines" put jobs --lines --dedup-key k
    refused "--print-id and --json" put jobs x --print-id --json
    refused "--release, --fail, --bury and --reject" take jobs --fail a --bury b
    refused "--delay needs --release" take jobs --delay 1s
    refused "--release needs a limit" take jobs --release --all
    refused "needs the id of a message" delete jobs
    refused "unexpected argument '2'" peek jobs 1 2
    refused "needs ids, -n N or --all" kick jobs
    refused "ids and -n" kick jobs 1 --all
    refused "the name of a target queue" move jobs --all
    refused "the name of a schedule" unschedule jobs
    refused "--every DURATION or --cron" schedule jobs name x
    refused "--every and --cron" schedule jobs name x --every 1s --cron @daily
    refused "--delay and --cron" schedule jobs name x --delay 1s --cron @daily
    for id in "" 0 abc 1.5 " 1" 18446744073709551616; do
        refused "'$id' is not a message's id" peek jobs "$id"
    done
}

test_bad_publish_and_stream_command_lines_name_the_fault() {
    refused "direct, fanout, topic or headers" exchange logs --type pubsub
    refused "needs a routing key" publish logs
    refused "at most 255 bytes long, not 256" publish logs "$(printf '%0256d' 0)" x
    refused "at most 255 bytes" subscribe logs a "$(printf '%0256d' 0)"
    refused "unknown option '--print-id'" publish logs key x --print-id
    refused "quote it if it has a *" bind logs jobs a.c b.c
    refused "--any needs --header" bind logs jobs --any
    refused "--raw prints bodies alone" subscribe logs --raw --show-key
    refused "--dead-letter and --dead-letter-exchange" create jobs --dead-letter a \
        --dead-letter-exchange b
    refused "no value after the type void" put jobs --header n:void=1

    refused "--max-age needs --stream" create log --max-age 1h
    refused "--ttr is not a setting of a stream" create log --stream --ttr 1s
    refused "--lossless and --lossy" configure log --lossless --lossy
    refused "--from and --after" read log --from 1 --after 1
    refused "--reverse and --follow" read log --reverse -f
    refused "even with --reverse" read log --reverse --from + --to -
    refused "--from is after --to" read log --from 1m --to 2m
    refused "trim needs" trim log
    values_refused "above 0-0" append --id 0 0-0
    values_refused "an id such as 5-0" append --id "" - + '$' 5- 1-2-3
    values_refused "a time ago such as 15m" read --from "" 5- 5-x 1.5 2030-01 yesterday forever \
        31/01/2030 18446744073709551616
    values_refused "that exist" read --to 2030-02-30
    values_refused "not milliseconds" trim --before @1896082200000

    refused "a verb is needed" group
    refused "unknown verb 'log'" group log team
    refused "the name of a consumer" group take log team
    holds err "ringlane group take --help"
    refused "'ann' is not an entry's id" group ack log team ann 1-0
    refused "ids, or --min-idle" group claim log team ann
    refused "'soon' is not a position" group seek log team soon
    refused "needs a setting" group configure log team
}

# values_refused EXPECTED COMMAND OPTION VALUE...
values_refused() {
    local value
    for value in "${@:4}"; do
        refused "bad value '$value' for $3" "$2" jobs "$3" "$value"
        holds err "$1"
    done
}

test_bad_job_values_say_what_was_expected() {
    values_refused "up to 7d" create --ttr 0 30 8d
    values_refused "up to 3650d" configure --ttl -1s 3651d
    values_refused "or 'unlimited'" create --max-ready -1 many
    values_refused "drop-head, refuse" create --overflow wait
    values_refused "up to 3650d" put --delay forever -1s 5
    values_refused "above zero" create --backoff-delay 0
    values_refused "'unlimited'" create --max-attempts 0 many
    values_refused "exponential, fixed or none" create --backoff linear
    values_refused "1 to 255 bytes" create --dead-letter "" "$(printf '%0256d' 0)"
    values_refused "9=4,5=2" create --weights "" 9 9=0 256=1 9=65536 9=4,
    values_refused "one weight for each" create --weights 9=4,9=2
    values_refused "at most 16" create --weights "$(seq -s , -f %g=1 17)"
    values_refused "0 to 255" put --priority 256 -1 high
    values_refused "ready, taken, delayed or buried" browse --state "" read ready,
    values_refused "its holder's alone" purge --state taken
    values_refused "buried, delayed" kick --state ready

    values_refused "a time such as" put --at "" tomorrow 31/01/2030 1896082200 @ @-1 @1x \
        2030-01-31T9:3 2030-01-31T09:30:00.
    values_refused "that exist" put --at 2030-02-29 2030-13-01 "2030-01-31 24:01" 2030-01-31T09:60
    values_refused "an offset" put --at "2030-01-31 09:30 PST" "2030-01-31 9:30pm" \
        2030-01-31T09:30+25:00 2030-01-31T09:30.5
    values_refused "not milliseconds" put --at @1896082200000 1969-12-31T00:00Z 9999-01-01
    values_refused "3650 days ahead" put --at 2200-01-01

    values_refused "NAME=TEXT" put --header name
    values_refused "a name of 1 to 255" put --header =x :int=1
    values_refused "NAME:string=TEXT" put --header n:itn=1
    values_refused "whole number" put --header n:int= n:int=1.5 n:int=9223372036854775808
    values_refused "such as 2.5" put --header n:real=nan n:real=1e999 n:real=1,5
    values_refused "true or false" put --header n:bool=maybe
    values_refused base64 put --header n:bytes=a n:bytes=a! n:bytes=aGk==
}

test_bad_numbers_are_named() {
    local value
    for value in "" 0 -1 1.5 1e9 0x10 nan 1GiBs 1.2.3M GiB 9000000TiB; do
        refused "bad value '$value' for --budget" init --budget "$value"
    done
    for value in 5 -1s s 5sec 1,5s 300000d; do
        refused "bad value '$value' for --wait" take jobs --wait "$value"
    done
    for value in 0 -1 2.5 1k 9223372036854775808; do
        refused "bad value '$value' for --count" take jobs -n "$value"
    done
    for value in 48 8KiB; do
        refused "bad value '$value' for --alignment" create jobs --memory --alignment "$value"
    done
}

test_sizes_have_units() {
    local pair
    for pair in 100=100 100B=100 2k=2048 2KiB=2048 2kB=2000 1.5MiB=1572864 "3 MB=3000000" \
        0.1GB=100000000 1G=1073741824; do
        equal "$(ringlane create "$pair" --memory --max-bytes "${pair%=*}" --json | jq .max_bytes)" \
            "${pair#*=}"
    done
}

test_a_body_or_name_may_start_with_a_dash() {
    ringlane create --memory -- -q
    ringlane put -- -q --help
    equal "$(ringlane take -- -q)" --help
}

test_odd_names_work_and_stay_distinct() {
    local name names=(. .. ../up a/b "two words" 'naïve 队列' $'new\nline' $'\xff\xfe' '%s%n'
        "$(printf '%0255d' 7)")
    for name in "${names[@]}"; do
        ringlane create "$name" --memory
        ringlane put "$name" "for $name"
    done
    equal "$(ringlane ls --json | jq length)" ${#names[@]}
    equal "$(ringlane ls | wc -l)" $((${#names[@]} + 1))
    for name in "${names[@]}"; do
        equal "$(ringlane take "$name")" "for $name"
        ringlane drop "$name"
    done
    equal "$(ringlane ls --json)" "[]"
}

test_odd_names_are_escaped_in_text_and_valid_in_json() {
    ringlane create $'a\e[2J\tb' --memory
    ringlane create $'b\xff\xc2\x9b' --memory
    ringlane create 'cé' --memory
    equal "$(ringlane ls | sed '1d; s/.* //')" 'a\x1b[2J\x09b
b\xff\xc2\x9b
cé'
    equal "$(ringlane ls --json | jq -c 'map([.name, .name_base64])')" \
        '[["a\u001b[2J\tb",null],["b\\xff\\xc2\\x9b","Yv/Cmw=="],["cé",null]]'
    exits 3 ringlane take $'x\e[2J'
    holds err 'x\x1b[2J'
}
