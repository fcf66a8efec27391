# shellcheck shell=bash
# Keeps one twin running beside a script, and calibrates it as its owner would.

# start_twin FLAGS...: leaves the twin's first line of JSON in $ready.
start_twin() {
    coproc twin { exec saccade-lab twin --task so101-lift --commands --json "$@"; }
    # shellcheck disable=SC2034 # The scripts that source this one read it.
    read -r ready <&"${twin[0]}" || fail "the twin did not start"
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

# as_its_owner saccade setup FLAGS...: reads what set-up says, has the twin's person do it, and answers. The owner has
# one camera, on a tripod.
as_its_owner() {
    local folder line keyboard reply
    folder=$(mktemp -d)
    mkfifo "$folder/keyboard"
    exec {keyboard}<>"$folder/keyboard"
    while IFS= read -r line; do
        if [[ $line == "exit status "* ]]; then break; fi
        printf '%s\n' "$line" >&2
        reply=
        case $line in
            *"Take off the marker"*) ask_twin person idle && continue ;;
            "Show the camera the board"*) ask_twin person wave && continue ;;
            "> "*"camera that is on the wrist"*) reply=no ;;
            "> Turn "*"from one stop to the other"*) ask_twin person sweep && sleep 4 && ask_twin person idle ;;
            "> "*"Unplug the servos' power"*) sleep 1 && ask_twin power-cycle ;;
            "> \`"*) ask_twin person turn "$(movement_for "$line")" && sleep 0.6 ;;
            "> Have the board ready"*) ask_twin person idle && sleep 1 ;;
            "> Lay out the board"*) ask_twin person cards && sleep 1 ;;
            "> "*[Tt]"ype yes"*) reply=yes ;;
            "> "*) fail "the owner does not know what to answer" ;;
            *) continue ;;
        esac
        printf '%s\n' "$reply" >&2
        echo "$reply" >&"$keyboard"
    done < <("$@" <"$folder/keyboard" 2>&1 {keyboard}>&- && echo "exit status 0" || echo "exit status $?")
    exec {keyboard}>&-
    rm -r "$folder"
    [[ $line == "exit status 0" ]] || fail "set-up ended with $line"
}

# What set-up's words for a movement mean on an SO-101: the joint's number, and the way that its angle goes.
movement_for() {
    case $1 in
        *"base, clockwise"*) echo 1 + ;; *"base, anticlockwise"*) echo 1 - ;;
        *"arm forwards"*) echo 2 + ;; *"arm backwards"*) echo 2 - ;;
        *"Fold the elbow"*) echo 3 + ;; *"Unfold the elbow"*) echo 3 - ;;
        *"gripper down"*) echo 4 + ;; *"gripper up"*) echo 4 - ;;
        *"gripper clockwise"*) echo 5 + ;; *"gripper anticlockwise"*) echo 5 - ;;
        *"Open the jaws"*) echo 6 + ;; *"Close the jaws"*) echo 6 - ;;
    esac
}
