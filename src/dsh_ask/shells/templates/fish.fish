# Questions at the fish prompt. Enter sorts the line before fish parses it, so nothing in a question runs.

if status is-interactive; and test -z "$DSH_ASK_DEPTH"

set -g __dsh_ask_mode @MODE@

# Prints the verdict: command, question, mistake (probably meant as a command) or private (perhaps a secret).
function __dsh_ask_sort -a line
    set -l word (string match -r -- '^[^ ;|&<>()]*' $line)
    if string match -qr -- '^( |~/)' $line; or type -q -- "$word"; or abbr -q -- "$word"
        echo command
    else if test -f "$word" -a -x "$word"
        echo command
    else if test -e "$word"; and string match -qr -- '^[^ ;|&<>()]* *([;|&]|$)' $line
        echo command
    else if not string match -qr -- ' [^ ]' $line; and not __dsh_ask_has_cjk $line; and not __dsh_ask_is_certain $line
        echo private
    else if string match -qr -- @SYNTAX@ $line
        echo command
    else if string match -qr -- @KEYS@ $line
        echo private
    else if __dsh_ask_is_certain $line; and __dsh_ask_has_opener $line
        echo question
    else if string match -qr -- @FLAGS@ $line
        echo mistake
    else if not string match -qr -- @THREE_WORDS@ $line; and not __dsh_ask_has_cjk $line
        echo mistake
    else if __dsh_ask_has_opener $line
        echo question
    else if string match -qr -- @COMMANDS@ $line; or __dsh_ask_is_typo $word
        echo mistake
    else
        echo question
    end
end

function __dsh_ask_is_certain
    string match -qri -- @CERTAIN@ $argv
end

function __dsh_ask_has_opener
    string match -qri -- @OPENERS@ $argv
end

function __dsh_ask_is_sentence
    set -l line (string sub -l 300 -- $argv)
    string match -qri -- @SENTENCE@ $line
    and not string match -qri -- @LITERAL@ $line
    and return
    string match -qri -- @TERSE@ $line
    and not string match -qri -- @USUAL@ $line
    and not path filter -q -- (string split -n ' ' -- $line)[2..]
end

# By its UTF-8 bytes, which no locale changes.
function __dsh_ask_has_cjk -a text
    string escape --style=url -- $text | string match -qr '%E3%(?!80)|%E[4-9A-D]'
end

# Whether a command is one insertion, deletion, change or swap away.
function __dsh_ask_is_typo
    set -l word (string lower -- $argv | string replace -ra '[^a-z0-9]' .)
    set -l edits $word.
    set -l before ''
    for letter in (string split '' $word)
        set word (string sub -s 2 -- $word)
        set -a edits "$before(.?$letter|.?)$word" $before(string replace -r '^.?' "\${0}$letter" -- $word)
        set before $before$letter
    end
    set -l programs $PATH/*
    string match -qr -- '(^|/)('(string join '|' $edits | string replace -a . '[^/]')')$' \
        $programs (builtin -n) (functions -n) (abbr --list)
end

# Fails when Enter should do no more.
function __dsh_ask_enter
    set -q __dsh_ask_at_prompt; or return 0
    set -l typed (commandline | string collect)
    set -l line (string replace -a \t ' ' -- "$typed")
    set -l follows_paste $__dsh_ask_pasting
    set -g __dsh_ask_verdict (__dsh_ask_sort $line[1])
    set -l is_sentence (__dsh_ask_is_sentence $line[1]; and echo 1)
    # Input that is already waiting means a paste, and makes the next line part of it.
    # fish has no builtin that can look, so ordinary commands go without.
    set -e __dsh_ask_pasting
    if test $__dsh_ask_verdict != command -o -n "$follows_paste$is_sentence"; and command -q bash
        BASH_ENV= command bash -c 'read -t 0' </dev/tty 2>/dev/null; and set -g __dsh_ask_pasting 1
    end
    # fish 4 soon takes the rest of a paste into a queue of its own, and then only haste gives it away.
    if set -q __dsh_ask_pasted_at; and test (date +%s) -le (math $__dsh_ask_pasted_at + 1)
        set -g __dsh_ask_pasting 1
    else if set -q __dsh_ask_pasted_at
        set follows_paste
    end
    set -l prefix '^(\s*)(?:\?(?:\s|$)|？)\s*'
    set -g __dsh_ask_unrecorded
    if string match -qr -- '^ *(ask:?( |$)|$)' $line[1]; and not set -q line[2]
        set __dsh_ask_verdict
        string match -qr -- '^ *ask( |$)' $line; and __dsh_ask_prepare $typed
    else if test -z "$follows_paste"; and string match -qr -- $prefix "$typed"
        __dsh_ask_take "$(string replace -r -- $prefix '' $typed)" (string match -r '^ ' -- $typed)
        return
    else if test -n "$follows_paste$__dsh_ask_pasting"; or set -q line[2]; or string match -q -- ' *' $line
        set __dsh_ask_unrecorded 1
        test $__dsh_ask_verdict = question; and set __dsh_ask_verdict private
    else if test $__dsh_ask_mode = prefix -o $__dsh_ask_verdict = private
        return 0
    else if test $__dsh_ask_verdict = question
        __dsh_ask_take $typed
        return
    else if test -n "$is_sentence"; and command -q dsh-ask
        set -l choice (DSH_ASK_QUESTION=$typed command dsh-ask __choose fish)
        commandline -f repaint
        test "$choice" = run; and return 0
        test "$choice" = ask; and __dsh_ask_take $typed
        return
    end
    return 0
end

# A line that starts with `ask` is escaped if fish would choke on it, and gets the last failure.
function __dsh_ask_prepare -a typed
    set -l chokes (string match -ri -- @APOSTROPHE@ $typed)
    set -l words (string replace -r -- '[;|&].*' '' $typed | string split ' ')
    set -l unquoted (string match -v -r -- '["\']' $typed)
    for word in (string match -r -- '^[^][\\\\$(){}<>#]*[*?][\w./*?-]*$' $words)
        set -q unquoted[1]; and not eval count $word >/dev/null; and set chokes 1
    end
    if set -q chokes[1]
        commandline -r -- (string replace -ra -- '[]["#$&\'()*;<>?\\\\{|}~]' '\\\\$0' $typed)
    end
    if test -n "$__dsh_ask_command" -a "$__dsh_ask_status" != 0 -a -z "$__dsh_ask_doubtful"
        set -gx DSH_ASK_LAST_COMMAND $__dsh_ask_command
        set -gx DSH_ASK_LAST_STATUS $__dsh_ask_status
    end
end

# Puts a command on the line: for the sentence that is there, or else from the last answer.
function __dsh_ask_suggest
    set -l found (DSH_ASK_QUESTION="$(commandline)" command dsh-ask __command fish | string collect)
    and commandline -r -- $found
    commandline -f repaint
end

# fish shows and remembers the line that runs, so it is made as easy to read as quoting allows.
function __dsh_ask_take -a question indent
    set __dsh_ask_verdict
    if commandline --paging-mode # Enter is choosing a completion, so it only closes the list.
        commandline -f end-of-line
        return 1
    else if test -z "$question"
        commandline -r -- "$indent"ask:
    else if string match -q -- "*'*" $question; and not string match -qr -- '["$\\\\]' $question
        commandline -r -- "$indent"'ask: "'$question'"'
    else
        commandline -r -- "$indent""ask: '$(string replace -ra -- "['\\\\]" '\\\\$0' $question)'"
    end
    return 0
end

function ask: -d 'Ask a question typed at the prompt'
    if not command -q ask
        echo @MISSING@ >&2
        return 127
    end
    set -l last $__dsh_ask_command
    test -n "$argv" -a -n "$__dsh_ask_doubtful"; and set last
    set -l profile (string match -r '.+' -- $DSH_ASK_PROFILE)
    DSH_SHELL=1 DSH_ASK_LAST_COMMAND="$last" DSH_ASK_LAST_STATUS="$__dsh_ask_status" \
        command ask --profile=$profile -- "$argv"
end

function __dsh_ask_started -e fish_preexec
    set -e __dsh_ask_at_prompt # `read` has the same bindings as the prompt.
    # The first question after a command finds that command's output by this line.
    set -q __dsh_ask_fresh; and string match -qr -- '^ *ask:?( |$)' $argv[1]; and set -gx DSH_ASK_LINE $argv[1]
    set -e __dsh_ask_fresh
end

function __dsh_ask_finished -e fish_postexec
    set -l code $status
    set -eg DSH_ASK_LAST_COMMAND DSH_ASK_LAST_STATUS DSH_ASK_LINE
    set -q __dsh_ask_verdict[1]; or return
    set -g __dsh_ask_command $argv[1]
    set -g __dsh_ask_status $code
    set -g __dsh_ask_doubtful
    set -g __dsh_ask_fresh
    test $__dsh_ask_verdict = private -o -n "$__dsh_ask_unrecorded"; and set __dsh_ask_command
    test $__dsh_ask_verdict = mistake; and set __dsh_ask_doubtful 1
    # A real command may also fail for lack of another, as `npm test` does.
    test $code = 127; and not type -q -- (string split -f1 ' ' -- $argv[1])[1]; and set __dsh_ask_doubtful 1
    if test $__dsh_ask_mode = sentences; and string match -qr '^(mistake:[1-9]|private:127)' $__dsh_ask_verdict:$code
        echo @HINT@ >&2
    end
    set __dsh_ask_verdict
end

# Enter is bound at every prompt, since config.fish makes its own bindings after ours, and may be read again.
function __dsh_ask_prompt -e fish_prompt
    set -g __dsh_ask_at_prompt 1
    set -e __dsh_ask_pasted_at
    set -q __dsh_ask_pasting; and not string match -q '3.*' $version; and set -g __dsh_ask_pasted_at (date +%s)
    set -l keys \r \n
    string match -q '3.*' $version; or set keys enter ctrl-j ctrl-m
    for mode in default insert
        for key in $keys
            set -l earlier execute
            bind --user -M $mode $key 2>/dev/null | read -lat words
            string match -q -- '__dsh_ask_press *' $words; and continue
            argparse M/mode= m/sets-mode= -- $words[2..]
            set -q argv[2]; and set earlier $argv[2..]
            bind -M $mode $key "__dsh_ask_press $(string escape -- $earlier | string join ' ')"
        end
    end
end

function __dsh_ask_press
    __dsh_ask_enter; or return
    for action in $argv
        if contains -- $action (bind --function-names)
            commandline -f $action
        else
            eval $action
        end
    end
    # As vi mode's own Enter does.
    test "$argv $fish_bind_mode" = 'execute default'; and string match -qr '_(vi|hybrid)_' "$fish_key_bindings"
    and set fish_bind_mode insert
end

function __dsh_ask_complete
    command -q dsh-ask; and command dsh-ask __complete "$(commandline -cp)" 2>/dev/null
    or __fish_complete_path (commandline -ct | string replace -r '^--[^=]*=' '')
end

if test -n @KEY@
    set -l key (string unescape @KEY@)
    bind $key __dsh_ask_suggest
    bind -M insert $key __dsh_ask_suggest
end

complete -c ask -c dsh-ask -e
complete -c ask -c dsh-ask -f -k -a '(__dsh_ask_complete)'

end
