# Questions at the bash prompt. Enter sorts the line before bash parses it, so nothing in a question runs.

if [[ $- == *i* && -z ${DSH_ASK_DEPTH-} ]]; then

__dsh_ask_mode=@MODE@
# `entered` and `verdict` describe the line now running; `command`, `status` and `doubtful` the one before.
# That one is `fresh` until a question has followed it, and `line` is that question as the screen shows it.
__dsh_ask_entered='' __dsh_ask_verdict='' __dsh_ask_question=''
__dsh_ask_command='' __dsh_ask_status='' __dsh_ask_doubtful='' __dsh_ask_fresh='' __dsh_ask_line=''
__dsh_ask_at_prompt='' __dsh_ask_pasting='' __dsh_ask_held=''
__dsh_ask_undo='unset DSH_ASK_LAST_COMMAND DSH_ASK_LAST_STATUS DSH_ASK_LINE' # An `ask` line may have started us.

# Sets the verdict: command, question, mistake (probably meant as a command) or private (perhaps a secret).
# Ordinary lines are settled here, without a fork.
__dsh_ask_sort() {
    local line=$1 word=${1%%[' ;|&<>()']*}
    local rest=${line#"$word"} name=${word%%[+=]*}
    rest=${rest#"${rest%%[! ]*}"}
    __dsh_ask_verdict=command
    if [[ $line == ' '* || $line == '~/'* ]] || type -- "$word" >/dev/null 2>&1; then
        :
    elif [[ -f $word && -x $word ]] || [[ -e $word && ${rest:-;} == [';|&']* ]]; then
        :
    elif [[ $line == [[:punct:]]* && $line == [[:ascii:]]* ]] ||
        [[ $word == [[:alpha:]_]*=* && $name != *[![:word:]]* && $name != *[![:ascii:]]* ]]; then
        [[ $line == *' '[!\ ]* ]] || __dsh_ask_verdict=private
    else
        __dsh_ask_verdict=$(__dsh_ask_sort_unknown "$line" "$word")
    fi
}

# For a subshell: bash cannot always restore the locale or BASH_REMATCH.
__dsh_ask_sort_unknown() {
    local LC_ALL=C line=$1 word=$2
    local syntax=@SYNTAX@
    local keys=@KEYS@
    local flags=@FLAGS@ three_words=@THREE_WORDS@ commands=@COMMANDS@
    local openers=@OPENERS@
    local certain=@CERTAIN@
    local cjk=$'\xe3[\x81-\xbf]|[\xe4-\xed]' lower=$line
    __dsh_ask_bash_from 4 0 && lower=${line,,}
    if [[ $line != *' '[!\ ]* && ! $line =~ $cjk && ! $lower =~ $certain ]]; then
        echo private
    elif [[ $line =~ $syntax ]]; then
        echo command
    elif [[ $line =~ $keys ]]; then
        echo private
    elif [[ $lower =~ $certain && $lower =~ $openers ]]; then
        echo question
    elif [[ $line =~ $flags ]] || [[ ! $line =~ $three_words && ! $line =~ $cjk ]]; then
        echo mistake
    elif [[ $lower =~ $openers ]]; then
        echo question
    elif [[ $line =~ $commands ]] || __dsh_ask_is_typo "${lower:0:${#word}}"; then
        echo mistake
    else
        echo question
    fi
}

# Whether a command is one insertion, deletion, change or swap away.
__dsh_ask_is_typo() {
    local word=${1//[!a-z0-9]/.} i edits
    edits=$word.
    for ((i = 0; i < ${#word}; i++)); do
        edits+="|${word:0:i}(.?${word:i:1}|.?)${word:i+1}|${word:0:i}${word:i+1:1}${word:i:1}${word:i+2}"
    done
    local names=$'\n'$(compgen -c)$'\n' pattern=$'\n('${edits//./[!-~]}$')\n'
    [[ $names =~ $pattern ]]
}

# A line with none of the usual signs is spared the fork.
__dsh_ask_is_sentence() {
    local line word IFS=' ' words=@SENTENCE_WORDS@
    printf -v line %.300s "$1"
    __dsh_ask_is_terse "$line" && return
    for word in ${line//[![:alpha:]-]/ }; do
        [[ "|$words|" == *"|${word,,}|"* ]] && break
        word=
    done
    [[ ${word-} || $line == *[![:ascii:]]* || $line == *[[:alpha:]]\'[[:alpha:]]* || $line == *'?' ]] ||
        [[ $line == *ly || $line == *ly[.!] ]] || return 1
    __dsh_ask_matches "$line" @SENTENCE@ &&
        ! __dsh_ask_matches "$line" @LITERAL@
}

__dsh_ask_is_terse() {
    local word IFS=' ' starts=@TERSE_STARTS@
    [[ $1 == *' '*' '* && ${1%'?'} != *[[:punct:]]* && "|$starts|" == *"|${1%% *}|"* ]] || return 1
    for word in ${1#* }; do [[ ! -e $word ]] || return 1; done
    __dsh_ask_matches "$1" @TERSE@ &&
        ! __dsh_ask_matches "$1" @USUAL@
}

__dsh_ask_matches() (
    LC_ALL=C
    [[ ${1,,} =~ $2 ]]
)

__dsh_ask_enter() {
    [[ -z $__dsh_ask_held ]] || __dsh_ask_release
    # Input that is already waiting means a paste, and makes the next line part of it.
    local follows_paste=$__dsh_ask_pasting line=${READLINE_LINE//$'\t'/ }
    __dsh_ask_pasting=
    read -t 0 && __dsh_ask_pasting=1
    [[ $__dsh_ask_at_prompt ]] || return 0 # A continuation line, or `read -e`.
    __dsh_ask_at_prompt=
    local indent=${line%%[! ]*}
    case $follows_paste${line#"$indent"} in
        '' | 1) return 0 ;;
        ask | 'ask '*)
            __dsh_ask_prepare
            return 0
            ;;
        '?' | '? '* | $'?\n'* | ？*)
            line=${READLINE_LINE#"${READLINE_LINE%%[![:blank:]]*}"}
            [[ $line == '?'* ]] && line=${line#?} || line=${line#？}
            __dsh_ask_take "${line#"${line%%[![:space:]]*}"}" "$indent"
            return 0
            ;;
    esac
    local first=$line
    [[ $line == *$'\n'* ]] && first=${line%%$'\n'*} # Slow on a long line, if there is nothing to cut.
    __dsh_ask_sort "$first"
    __dsh_ask_entered=$READLINE_LINE
    if [[ $follows_paste$__dsh_ask_pasting$indent || $line == *$'\n'* ]]; then
        __dsh_ask_entered=
        [[ $__dsh_ask_verdict != question ]] || __dsh_ask_verdict=private
    elif [[ $__dsh_ask_mode == prefix ]]; then
        :
    elif [[ $__dsh_ask_verdict == question ]]; then
        __dsh_ask_take "$READLINE_LINE" ''
    elif [[ $__dsh_ask_verdict != private ]] && __dsh_ask_is_sentence "$line" && type -P dsh-ask; then
        __dsh_ask_choose
    fi
}

# The rest of Enter's macro is switched off first, so that the line cannot run if the choice is interrupted.
__dsh_ask_choose() {
    local keymap verdict=$__dsh_ask_verdict choice
    __dsh_ask_held=1 __dsh_ask_at_prompt=1 __dsh_ask_verdict=
    for keymap in emacs vi-insert vi-command; do
        bind -m $keymap '"\e[9991~": redraw-current-line' '"\e[9992~": redraw-current-line'
    done
    choice=$(DSH_ASK_QUESTION=$READLINE_LINE command dsh-ask __choose bash)
    [[ $choice ]] || return 0
    __dsh_ask_release
    __dsh_ask_at_prompt='' __dsh_ask_verdict=$verdict
    [[ $choice == run ]] || __dsh_ask_take "$READLINE_LINE" ''
}

__dsh_ask_release() {
    __dsh_ask_restore '\e[9991~' '\e[9992~'
    __dsh_ask_held=
}

# A line that starts with `ask` is escaped if bash would choke on it, and gets the last failure.
__dsh_ask_prepare() {
    local sign
    if [[ $READLINE_LINE != *$'\n'* ]] && __dsh_ask_matches "$READLINE_LINE" @APOSTROPHE@\|@BRACKET@; then
        for sign in \\ \! \" \# \$ \& \' \( \) \* \; \< \> \? \[ \` \{ \| \~; do
            READLINE_LINE=${READLINE_LINE//"$sign"/"\\$sign"}
        done
        READLINE_POINT=${#READLINE_LINE}
    fi
    if [[ $__dsh_ask_command && $__dsh_ask_status != 0 && -z $__dsh_ask_doubtful ]]; then
        export DSH_ASK_LAST_COMMAND=$__dsh_ask_command DSH_ASK_LAST_STATUS=$__dsh_ask_status
        export DSH_ASK_LINE=${__dsh_ask_fresh:+$READLINE_LINE}
        __dsh_ask_undo='unset DSH_ASK_LAST_COMMAND DSH_ASK_LAST_STATUS DSH_ASK_LINE'
    fi
    __dsh_ask_fresh=
}

# Puts a command on the line: for the sentence that is there, or else from the last answer.
__dsh_ask_suggest() {
    local found
    found=$(DSH_ASK_QUESTION=$READLINE_LINE command dsh-ask __command bash) || return 0
    READLINE_LINE=$found
    READLINE_POINT=$(LC_ALL=C; echo ${#found}) # Bytes before bash 5, and too far does no harm since.
}

# For this one line, `?` is an alias that ends in `#`. The screen and history show the question
# unquoted, while bash reads it as a comment.
__dsh_ask_take() {
    __dsh_ask_question=$1 __dsh_ask_verdict=
    READLINE_LINE="$2?${1:+ }${1//$'\n'/ }"
    READLINE_POINT=${#READLINE_LINE}
    __dsh_ask_line=${__dsh_ask_fresh:+$READLINE_LINE} __dsh_ask_fresh=
    __dsh_ask_undo="unalias '?'"
    [[ ${BASH_ALIASES['?']+set} ]] && printf -v __dsh_ask_undo 'alias %q' "?=${BASH_ALIASES['?']}"
    [[ -o histexpand ]] && __dsh_ask_undo+='; set -H'
    shopt -q expand_aliases || __dsh_ask_undo+='; shopt -u expand_aliases'
    shopt -q interactive_comments || __dsh_ask_undo+='; shopt -u interactive_comments'
    set +H
    shopt -s expand_aliases interactive_comments
    alias '?=__dsh_ask_send "$__dsh_ask_question" "$_" #'
}

__dsh_ask_send() {
    hash ask 2>/dev/null # Forgets a place that `ask` has left.
    type -P ask >/dev/null || {
        printf '%s\n' @MISSING@ >&2
        return 127
    }
    local last=$__dsh_ask_command
    [[ $1 && $__dsh_ask_doubtful ]] && last=
    DSH_SHELL=1 DSH_ASK_LAST_COMMAND=$last DSH_ASK_LAST_STATUS=$__dsh_ask_status DSH_ASK_LINE=$__dsh_ask_line \
        command ask ${DSH_ASK_PROFILE:+"--profile=$DSH_ASK_PROFILE"} -- "$1"
}

__dsh_ask_prompt() {
    local status=$?
    if ! __dsh_ask_bash_from 5 1; then # Whoever has run before us alone still has the status.
        [[ ${PROMPT_COMMAND-} == __bp_precmd* ]] && status=$__bp_last_ret_value
        [[ ${FUNCNAME[1]-} == starship_precmd ]] && status=$STARSHIP_CMD_STATUS
    fi
    eval "$__dsh_ask_undo"
    if [[ $__dsh_ask_verdict ]]; then
        __dsh_ask_command=$__dsh_ask_entered __dsh_ask_status=$status __dsh_ask_doubtful='' __dsh_ask_fresh=1
        [[ $__dsh_ask_verdict == private ]] && __dsh_ask_command=
        [[ $__dsh_ask_verdict == mistake ]] && __dsh_ask_doubtful=1
        # A real command may also fail for lack of another, as `npm test` does.
        [[ $status == 127 ]] && ! type -- "${__dsh_ask_entered%% *}" >/dev/null 2>&1 && __dsh_ask_doubtful=1
        case $__dsh_ask_verdict:$status in mistake:[1-9]* | private:127) __dsh_ask_hint ;; esac
    fi
    __dsh_ask_verdict='' __dsh_ask_undo='' __dsh_ask_at_prompt=1
    __dsh_ask_hook
    return "$status"
}

# At a prompt, when the startup files have made their own bindings. ble.sh is another editor, in which our macro
# would leave Enter dead.
__dsh_ask_hook() {
    if [[ ${BLE_VERSION-} && ${__dsh_ask_hooked-} != never ]]; then
        [[ -z ${__dsh_ask_hooked-} ]] || __dsh_ask_restore '\C-m' '\C-j'
        printf '%s\n' @STAYS_OUT@ >&2
        __dsh_ask_hooked=never
    elif [[ -z ${__dsh_ask_hooked-} ]]; then
        __dsh_ask_bind emacs vi-insert vi-command
        __dsh_ask_hooked=yes
    fi
}

__dsh_ask_keep_status() {
    return
}

__dsh_ask_hint() {
    [[ $__dsh_ask_mode == prefix ]] || printf '%s\n' @HINT@ >&2
}

# Enter becomes a macro of two private keys: ours, then whatever Enter did before.
__dsh_ask_bind() {
    local keymap key earlier flag bindings accepting
    # Listing every binding is slow, so that is kept for keymaps where Enter is not the usual one.
    accepting=$(LC_ALL=C; for keymap; do printf '%s ' "$keymap"; bind -m "$keymap" -q accept-line; done)
    for keymap; do
        bindings=
        if [[ $accepting != *"$keymap accept-line can be invoked via "'"\C-j", "\C-m"'* ]]; then
            bindings=$(bind -m "$keymap" -X; echo commands end; bind -m "$keymap" -sp)
        fi
        # The redirection hides the call from bash-preexec, and the argument keeps `$_`.
        bind -m "$keymap" -x '"\e[9990~": { __dsh_ask_enter "$_"; } >/dev/null'
        for key in m:9991 j:9992; do
            earlier=accept-line flag=
            if [[ $bindings && $bindings =~ \"\\C-${key%:*}\":?\ ([^$'\n']*)(.*commands\ end)? ]]; then
                earlier=${BASH_REMATCH[1]} flag=${BASH_REMATCH[2]:+-x}
            fi
            __dsh_ask_earlier+=("$keymap" "$flag" "$earlier")
            bind -m "$keymap" $flag "\"\\e[${key#*:}~\": $earlier"
            bind -m "$keymap" "\"\\C-${key%:*}\": \"\\e[9990~\\e[${key#*:}~\""
        done
    done
}

# Binds two keys to what Ctrl-M and Ctrl-J did before us.
__dsh_ask_restore() {
    local i
    for ((i = 0; i < ${#__dsh_ask_earlier[@]}; i += 3)); do
        bind -m "${__dsh_ask_earlier[i]}" ${__dsh_ask_earlier[i + 1]} "\"$1\": ${__dsh_ask_earlier[i + 2]}"
        set -- "$2" "$1"
    done
}

# Without an editable line, bash has parsed the sentence before we see it. So it is taken only
# when it was typed at the prompt, alone, and came through unchanged.
__dsh_ask_not_found() {
    local typed IFS=' '
    typed=$(HISTTIMEFORMAT='' history 1)
    typed=${typed#*[0-9][ *] }
    if [[ ${#FUNCNAME[@]} == 2 && $BASH_SUBSHELL == 0 && -t 0 && -t 1 && $typed == "$*" ]] && ! read -t 0; then
        __dsh_ask_sort "$typed"
        if [[ $1 == '?' || $1 == ？* ]]; then
            typed=${typed#'?'} && typed=${typed#？}
            __dsh_ask_send "${typed# }"
            return
        elif [[ $__dsh_ask_verdict == question && $__dsh_ask_mode == sentences ]]; then
            __dsh_ask_send "$typed"
            return
        fi
    fi
    local status=127
    if declare -F __dsh_ask_earlier_handler >/dev/null; then
        __dsh_ask_earlier_handler "$@"
        status=$?
    else
        printf 'bash: %s: command not found\n' "$1" >&2
    fi
    [[ -z $__dsh_ask_verdict ]] || __dsh_ask_hint
    return "$status"
}

__dsh_ask_complete() {
    local line=${COMP_LINE:0:COMP_POINT} found candidate
    type -P dsh-ask >/dev/null && found=$(command dsh-ask __complete "$line") || return 0
    # bash replaces only what follows the word's last `=` or `:`.
    local kept=${line##* }
    kept=${kept%"$2"}
    COMPREPLY=()
    while IFS=$'\t' read -r candidate _; do
        [[ -z $candidate ]] || printf -v candidate %q "${candidate#"$kept"}"
        COMPREPLY+=(${candidate:+"$candidate"})
    done <<<"$found"
    __dsh_ask_bash_from 4 0 && compopt +o default
}

__dsh_ask_bash_from() {
    ((BASH_VERSINFO[0] * 100 + BASH_VERSINFO[1] >= $1 * 100 + $2))
}

complete -o default -F __dsh_ask_complete ask dsh-ask

if __dsh_ask_bash_from 4 3 && [[ -o emacs || -o vi ]]; then
    [[ -z @KEY@ || ${BLE_VERSION-} ]] || for __dsh_ask_keymap in emacs vi-insert vi-command; do
        bind -m $__dsh_ask_keymap -x \"@KEY@'": { __dsh_ask_suggest "$_"; } >/dev/null'
    done
    if [[ ${PROMPT_COMMAND[*]-} == *__dsh_ask_prompt* ]]; then
        :
    elif __dsh_ask_bash_from 5 1; then
        # Each element sees the command's own status. The first is left to those who assign a string.
        # If it were empty, kitty would replace the whole array.
        PROMPT_COMMAND[0]=${PROMPT_COMMAND:-'{ __dsh_ask_keep_status && :; } >/dev/null'}
        PROMPT_COMMAND+=('{ __dsh_ask_prompt && :; } >/dev/null')
    else
        # A child shell may inherit the variable without the function.
        PROMPT_COMMAND='{ ${__dsh_ask_loaded+__dsh_ask_prompt} && :; } >/dev/null'$'\n'${PROMPT_COMMAND-}
    fi
elif [[ -z ${__dsh_ask_loaded-} ]]; then
    if declare -F command_not_found_handle >/dev/null; then
        eval "__dsh_ask_earlier_handler() $(declare -f command_not_found_handle | tail -n +2)"
    fi
    command_not_found_handle() { __dsh_ask_not_found "$@"; }
fi
__dsh_ask_loaded=1

fi
