# Questions at the zsh prompt. A finished line is sorted before zsh parses it, so nothing in a question runs.

if [[ -o interactive && -o zle && -z ${DSH_ASK_DEPTH-} ]]; then

typeset -g __dsh_ask_mode=@MODE@
# `entered` and `verdict` describe the line now running; `command`, `status` and `doubtful` the one before.
# That one is `fresh` until a question has followed it, and `line` is that question as the screen shows it.
typeset -g __dsh_ask_{entered,verdict,question,command,status,doubtful,fresh,line,pasting}=
typeset -gi __dsh_ask_wraps __dsh_ask_most_wraps="__dsh_ask_wraps + 30"

# Sets the verdict: command, question, mistake (probably meant as a command) or private (perhaps a secret).
__dsh_ask_sort() {
    local line=$1 word=${1%%[ ;|&<>()]*}
    __dsh_ask_verdict=command
    if [[ $line == (' '|'~/')* ]] || whence -- "$word" >/dev/null; then
        return
    fi
    local LC_ALL=C MATCH MBEGIN MEND match mbegin mend
    local syntax=@SYNTAX@
    local keys=@KEYS@
    local flags=@FLAGS@ three_words=@THREE_WORDS@ command_signs=@COMMANDS@
    local openers=@OPENERS@
    local certain=@CERTAIN@
    local cjk=$'*(\xe3[\x81-\xbf]|[\xe4-\xed])*' ascii=${line//[^ -~]/$'\x7f'}
    local -a places=($word(N) $^cdpath/$word(N))
    if [[ -f $word && -x $word ]] || [[ -n $word && -n $places && ${line#$word} == ' '#([\;\|\&]*|) ]]; then
        __dsh_ask_verdict=command
    elif [[ $line != *' '[^\ ]* && $line != $~cjk && ! ${(L)ascii} =~ $certain ]]; then
        __dsh_ask_verdict=private
    elif [[ $ascii =~ $syntax ]]; then
        __dsh_ask_verdict=command
    elif [[ $ascii =~ $keys ]]; then
        __dsh_ask_verdict=private
    elif [[ ${(L)ascii} =~ $certain && ${(L)ascii} =~ $openers ]]; then
        __dsh_ask_verdict=question
    elif [[ $ascii =~ $flags ]] || [[ ! $ascii =~ $three_words && $line != $~cjk ]]; then
        __dsh_ask_verdict=mistake
    elif [[ ${(L)ascii} =~ $openers ]]; then
        __dsh_ask_verdict=question
    elif [[ $ascii =~ $command_signs ]] || __dsh_ask_is_typo ${(L)word}; then
        __dsh_ask_verdict=mistake
    else
        __dsh_ask_verdict=question
    fi
}

# Whether a command is one insertion, deletion, change or swap away. Completion functions are not commands.
__dsh_ask_is_typo() {
    local -a names=(${(k)commands} ${(k)builtins} ${(k)aliases} ${(k)functions:#_*} $reswords)
    [[ -n ${(M)names:#(#a1)$1} ]]
}

__dsh_ask_is_sentence() {
    local line=${1[1,300]} word
    __dsh_ask_matches "$line" @SENTENCE@ &&
        ! __dsh_ask_matches "$line" @LITERAL@ && return
    for word in ${=line#* }; do [[ ! -e $word ]] || return; done
    __dsh_ask_matches "$line" @TERSE@ &&
        ! __dsh_ask_matches "$line" @USUAL@
}

__dsh_ask_matches() {
    local LC_ALL=C MATCH MBEGIN MEND match mbegin mend
    [[ ${(L)1} =~ $2 ]]
}

__dsh_ask_enter() {
    local refuses_globs=
    [[ -o nomatch ]] && refuses_globs=1
    emulate -L zsh -o extended_glob
    # Input that is already waiting means a paste, and makes the next line part of it.
    local follows_paste=$__dsh_ask_pasting line=${BUFFER//$'\t'/ }
    __dsh_ask_pasting=
    ((PENDING + KEYS_QUEUED_COUNT)) && __dsh_ask_pasting=1
    [[ $CONTEXT == start ]] || return # A continuation line, or `vared`.
    case $follows_paste${line## #} in
        '' | 1) return ;;
        ask | 'ask '*)
            __dsh_ask_prepare $refuses_globs
            return
            ;;
        '?' | '?'[[:space:]]* | ？*)
            __dsh_ask_take "${BUFFER##[[:space:]]#(\?|？)[[:space:]]#}"
            return
            ;;
    esac
    __dsh_ask_sort "${line%%$'\n'*}"
    __dsh_ask_entered=$BUFFER
    if [[ -n $follows_paste$__dsh_ask_pasting || $line == (' '*|*$'\n'*) ]]; then
        __dsh_ask_entered=
        [[ $__dsh_ask_verdict != question ]] || __dsh_ask_verdict=private
    elif [[ $__dsh_ask_mode == prefix || $__dsh_ask_verdict == private ]]; then
        return
    elif [[ $__dsh_ask_verdict == question ]]; then
        __dsh_ask_take "$BUFFER"
    elif __dsh_ask_is_sentence "$line" && whence -p dsh-ask >/dev/null; then
        __dsh_ask_choose
    fi
}

# The line is emptied first, so that it cannot run if the choice is interrupted.
__dsh_ask_choose() {
    local typed=$BUFFER verdict=$__dsh_ask_verdict
    CURSOR=$#BUFFER POSTDISPLAY=
    zle -R
    BUFFER= __dsh_ask_verdict=
    case $(DSH_ASK_QUESTION=$typed command dsh-ask __choose zsh) in
        ask) BUFFER=$typed && __dsh_ask_take "$typed" ;;
        run) BUFFER=$typed __dsh_ask_verdict=$verdict ;;
        *) print -rz -- "$typed" ;;
    esac
}

# A line that starts with `ask` is escaped if zsh would choke on it, and gets the last failure.
__dsh_ask_prepare() {
    local word chokes MATCH MBEGIN MEND
    __dsh_ask_matches "$BUFFER" @APOSTROPHE@\|@BRACKET@ && chokes=1
    for word in ${(z)${BUFFER%%[;|&]*}}; do
        [[ -n $1 && $word == *[*?]* && $word != (*[\'\"\\\$\`\(\{\[]*|[~=]*) ]] || continue
        () { (($#)) || chokes=1 } $~word(N)
    done
    if [[ -n $chokes && $BUFFER != *$'\n'* ]]; then
        BUFFER=${BUFFER//(#m)[][\!\"\#\$\&\'\(\)\*\;\<\=\>\?\\\^\`\{\|\}\~]/\\$MATCH} POSTDISPLAY=
    fi
    if [[ -n $__dsh_ask_command && $__dsh_ask_status != 0 && -z $__dsh_ask_doubtful ]]; then
        export DSH_ASK_LAST_COMMAND=$__dsh_ask_command DSH_ASK_LAST_STATUS=$__dsh_ask_status
        export DSH_ASK_LINE=${__dsh_ask_fresh:+$BUFFER}
    fi
    __dsh_ask_fresh=
}

# Puts a command on the line: for the sentence that is there, or else from the last answer.
__dsh_ask_suggest() {
    emulate -L zsh
    local found
    CURSOR=$#BUFFER POSTDISPLAY=
    zle -R
    found=$(DSH_ASK_QUESTION=$BUFFER command dsh-ask __command zsh) || return 0
    BUFFER=$found CURSOR=$#found
}

# `zle -I` leaves the line on the screen as it was typed, and history gets it from `__dsh_ask_history`.
__dsh_ask_take() {
    __dsh_ask_question=$1 __dsh_ask_entered=$BUFFER __dsh_ask_verdict=sent
    __dsh_ask_line=${__dsh_ask_fresh:+$BUFFER} __dsh_ask_fresh=
    POSTDISPLAY=
    zle -I
    BUFFER='__dsh_ask_send "$_"'
}

__dsh_ask_history() {
    [[ $__dsh_ask_verdict == sent ]] || return 0
    [[ -o hist_ignore_space && $__dsh_ask_entered == ' '* ]] || print -sr -- "$__dsh_ask_entered"
    fc -p # The line that really runs goes into a history that is dropped at once.
}

__dsh_ask_send() {
    emulate -L zsh
    [[ -x $(whence -p ask) ]] || rehash # Forgets a place that `ask` has left.
    if ! whence -p ask >/dev/null; then
        print -ru2 -- @MISSING@
        return 127
    fi
    local last=$__dsh_ask_command
    [[ -n $__dsh_ask_question && -n $__dsh_ask_doubtful ]] && last=
    DSH_SHELL=1 DSH_ASK_LAST_COMMAND=$last DSH_ASK_LAST_STATUS=$__dsh_ask_status DSH_ASK_LINE=$__dsh_ask_line \
        command ask ${DSH_ASK_PROFILE:+--profile=$DSH_ASK_PROFILE} -- "$__dsh_ask_question"
}

__dsh_ask_prompt() {
    local code=$?
    emulate -L zsh
    if [[ $__dsh_ask_verdict != (|sent) ]]; then
        __dsh_ask_command=$__dsh_ask_entered __dsh_ask_status=$code __dsh_ask_doubtful= __dsh_ask_fresh=1
        [[ $__dsh_ask_verdict == private ]] && __dsh_ask_command=
        [[ $__dsh_ask_verdict == mistake ]] && __dsh_ask_doubtful=1
        # A real command may also fail for lack of another, as `npm test` does.
        ((code == 127)) && ! whence -- "${__dsh_ask_entered%% *}" >/dev/null && __dsh_ask_doubtful=1
        if [[ $__dsh_ask_verdict:$code == (mistake:<1->|private:127) && $__dsh_ask_mode == sentences ]]; then
            print -ru2 -- @HINT@
        fi
    fi
    __dsh_ask_verdict=
    unset DSH_ASK_LAST_COMMAND DSH_ASK_LAST_STATUS DSH_ASK_LINE
    __dsh_ask_wrap
}

# `zle-line-finish` runs after whatever accepted the line, so bindings of Enter need no change. Ours must be the
# outermost: a plugin may have replaced it, or a theme may wrap it and redraw the line that we have swapped.
__dsh_ask_wrap() {
    emulate -L zsh
    [[ ${widgets[zle-line-finish]-} != user:__dsh_ask_finish_$__dsh_ask_wraps ]] || return 0
    if ((__dsh_ask_wraps >= __dsh_ask_most_wraps)); then # Something else insists on the same place.
        ((__dsh_ask_wraps++ > __dsh_ask_most_wraps)) || print -ru2 -- @STAYS_OUT@
        return 0
    fi
    local layer=$((++__dsh_ask_wraps))
    zle -l zle-line-finish && zle -A zle-line-finish ._dsh_ask_earlier_$layer
    eval "__dsh_ask_finish_$layer() { __dsh_ask_line_finish $layer \"\$@\"; }"
    zle -N zle-line-finish __dsh_ask_finish_$layer
}

# Older layers of ours only pass the call on. A plugin that wraps twice can lead back into one that is running.
__dsh_ask_line_finish() {
    [[ ${__dsh_ask_running-} != *" $1 "* ]] || return 0
    local __dsh_ask_running="${__dsh_ask_running-} $1 "
    zle -l ._dsh_ask_earlier_$1 && zle ._dsh_ask_earlier_$1 -- "${@:2}"
    (($1 != __dsh_ask_wraps)) || __dsh_ask_enter
    return 0
}

# Called once the editor is running, since themes start as late as the first prompt's expansion.
__dsh_ask_editing() {
    local descriptor=$1
    zle -F $descriptor
    exec {descriptor}<&-
    __dsh_ask_wrap
}

# At the first prompt, when the plugins and `compinit` have had their turn.
__dsh_ask_start() {
    emulate -L zsh
    precmd_functions=(${precmd_functions:#__dsh_ask_start})
    local descriptor
    exec {descriptor}</dev/null
    zle -F $descriptor __dsh_ask_editing
    if whence compdef >/dev/null; then
        compdef __dsh_ask_complete ask dsh-ask
    else
        compctl -K __dsh_ask_complete_plainly + -f ask 'dsh?ask' # It misses a name with a hyphen.
    fi
}

__dsh_ask_complete() {
    local found
    if found=$(command dsh-ask __complete "${words[1,CURRENT-1]} $PREFIX" 2>/dev/null); then
        local -a candidates=(${${${(f)found}//:/\\:}/$'\t'/:})
        _describe ask candidates
    else
        compset -P '--*='
        _files
    fi
}

__dsh_ask_complete_plainly() {
    emulate -L zsh
    local line cursor
    read -l line
    read -ln cursor
    reply=(${${(f)"$(command dsh-ask __complete "$line[1,cursor-1]" 2>/dev/null)"}%%$'\t'*})
}

() {
    emulate -L zsh
    precmd_functions=(${precmd_functions:#__dsh_ask_*} __dsh_ask_start __dsh_ask_prompt)
    zshaddhistory_functions=(${zshaddhistory_functions:#__dsh_ask_*} __dsh_ask_history)
    zle -N dsh-ask-command __dsh_ask_suggest
    local keymap key=@KEY@
    for keymap in ${=key:+emacs viins vicmd}; do bindkey -M $keymap $key dsh-ask-command; done
}

fi
