# shellcheck shell=bash
# Keeps one twin running beside a script, and calibrates it as its owner would.

# start_twin ROBOT.toml FLAGS...: copies the twin's robot file to ROBOT.toml.
start_twin() {
    local ready
    coproc twin { exec saccade-lab twin --task so101-lift --cameras front,wrist --commands --json "${@:2}"; }
    read -r ready <&"${twin[0]}" || fail "the twin did not start"
    cp "$(json_field robot_file <<<"$ready")" "$1"
}

# Gives the twin a command, and leaves its answer in $answer.
ask_twin() {
    echo "$*" >&"${twin[1]}"
    read -r answer <&"${twin[0]}" || fail "the twin has stopped"
    [[ $answer != '{"error"'* ]] || fail "$answer"
}

stop_twin() {
    local input=${twin[1]}
    exec {input}>&-
    wait
}

json_field() {
    python3 -c 'import json, sys; print(json.load(sys.stdin)[sys.argv[1]])' "$1"
}

# A board takes new zeros only once the arm has relaxed.
provision_when_relaxed() {
    until ask_twin truth && [[ $answer == *'"firmware":"disarmed"'* ]]; do
        sleep 0.5
    done
    saccade provision --robot "$1" --yes 2>/dev/null
}

# calibrate_twin ROBOT.toml RECORDING.rrd: the lenses, the poses and the dynamics.
calibrate_twin() {
    ask_twin person wave
    saccade calibrate camera --robot "$1" --camera front
    saccade calibrate camera --robot "$1" --camera wrist
    ask_twin person cards
    saccade calibrate pose --robot "$1" --yes --record "$2"
    ask_twin person idle
    provision_when_relaxed "$1"
    saccade calibrate dynamics --robot "$1" --yes
}
