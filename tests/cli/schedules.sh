# shellcheck shell=bash
# Repeating messages.

test_a_schedule_fires_its_count_and_ends() {
    ringlane create jobs --memory
    printf tick | ringlane schedule jobs clock --every 20ms -n 3 --priority 4 --header k:int=1
    equal "$(ringlane take jobs -n 3 --wait 20s --json |
        jq -cs 'map([.body, .priority, .headers[0].value]) | [length, unique[]]')" '[3,["tick",4,1]]'
    exits 4 ringlane take jobs --wait 100ms
    equal "$(ringlane schedules jobs --json)" "[]"
}

test_a_delay_of_zero_fires_at_once() {
    ringlane create jobs --memory
    ringlane schedule jobs hourly now --every 1h --delay 0 -n 5
    equal "$(ringlane take jobs --wait 20s)" now
    equal "$(ringlane schedules jobs --json | jq -c '.[] | [.fired, .remaining]')" "[1,4]"
}

test_schedules_are_listed_replaced_and_removed() {
    ringlane create jobs --memory
    ringlane schedule jobs yearly old --every 1d
    ringlane schedule jobs yearly new --cron '30 9 1 jan *' --ttl 1s
    equal "$(ringlane schedule jobs often x --every 1.5h --json)" '{"scheduled":true}'
    equal "$(ringlane schedules jobs --json |
        jq -c '.[] | [.name, .body, .cron, .period_ns, .ttl_ns, .remaining]')" \
        '["often","x",null,5400000000000,null,null]
["yearly","new","30 9 1 jan *",null,1000000000,null]'
    ringlane schedules jobs | tr -s ' ' >table
    holds table "0 - 1.5h often"
    holds table "-01-01T09:30:00Z 0 - 30 9 1 jan * yearly"

    ringlane unschedule jobs often
    exits 3 ringlane unschedule jobs often
    holds err often
    equal "$(queue_stat .schedules)" 1
}

test_a_bad_cron_adds_nothing() {
    ringlane create jobs --memory
    for cron in '* * * *' '61 * * * *' '0 0 30 feb *'; do
        exits 1 ringlane schedule jobs bad x --cron "$cron"
        holds err cron
    done
    equal "$(queue_stat .schedules)" 0
}
