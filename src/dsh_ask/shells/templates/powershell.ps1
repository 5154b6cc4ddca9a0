# Questions at the PowerShell prompt (experimental). Enter sorts the line before PowerShell runs any of it.
# The first run of each .NET call takes milliseconds, so the path of an ordinary command prefers operators.

if ($env:DSH_ASK_DEPTH -or -not $function:PSConsoleHostReadLine) { return }

if (-not $function:__DshAskSort) {
    # `Entered` and `Verdict` describe the line now running; `Command`, `Status` and `Doubtful` the one before.
    # That one is `Fresh` until a question has followed it, and `Line` is that question as the screen shows it.
    # `Earlier` has the handlers that Enter had, by whether they are for vi's command mode.
    $global:__DshAsk = @{
        ReadLine = $function:PSConsoleHostReadLine; Earlier = @{}
        Entered = ''; Verdict = ''; Question = ''; Command = ''; Status = 0; Doubtful = $false
        Fresh = $false; Line = ''; Pasting = $false; LastError = $null
    }
}
$global:__DshAsk.Mode = @MODE@

# The verdict: command, question, mistake (probably meant as a command) or private (perhaps a secret).
function global:__DshAskSort([string] $line) {
    $word = $line -replace '[ ;|&<>()].*'
    $cjk = '[\u3040-\ud7ff]'
    if ($line -match '^( |~[/\\])' -or ($line -notmatch '^try +\w' -and (__DshAskIsCommand $word))) { return 'command' }
    $path = [IO.Path]::Combine($PWD.ProviderPath, ($word -replace '["\x00-\x1f]'))
    if ($word -and ([IO.File]::Exists($path) -or [IO.Directory]::Exists($path))) {
        if ($line -match '^[^ ;|&<>()]* *([;|&]|$)' -or (__DshAskIsProgram $path)) { return 'command' }
    }
    $isCertain = $line -match @CERTAIN@
    $hasOpener = $line -match @OPENERS@
    if ($line -notmatch ' [^ ]' -and $line -cnotmatch $cjk -and -not $isCertain) { return 'private' }
    if ($line -cmatch @SYNTAX@) { return 'command' }
    if ($line -cmatch @KEYS@) { return 'private' }
    if ($isCertain -and $hasOpener) { return 'question' }
    if ($line -cmatch @FLAGS@) { return 'mistake' }
    if ($line -cnotmatch @THREE_WORDS@ -and $line -cnotmatch $cjk) { return 'mistake' }
    if ($hasOpener) { return 'question' }
    if ($line -cmatch @COMMANDS@ -or (__DshAskIsTypo $word)) { return 'mistake' }
    'question'
}

function global:__DshAskIsSentence([string] $line) {
    if ($line.Length -gt 300) { $line = $line.Substring(0, 300) }
    # The large patterns are slow to build, and a line with none of the usual signs is spared them.
    $hasSign, $signs = ($line -match "[^ -~]|[a-z]'[a-z]|([?]|ly[.!]?)$"), (@SENTENCE_WORDS@ -split '\|')
    foreach ($word in $line -split '[^a-z-]+') { $hasSign = $hasSign -or $word -in $signs }
    if ($hasSign -and $line -match @SENTENCE@ -and
        $line -notmatch @LITERAL@) { return $true }
    $line -match '^\w+ +\w+ +\w' -and $line -match @TERSE@ -and
        $line -notmatch @USUAL@ -and
        (Test-Path -LiteralPath (-split ($line -replace '^[^ ]+'))) -notcontains $true
}

function global:__DshAskIsCommand([string] $word) {
    $keywords = 'begin break class configuration continue data do dynamicparam end enum exit filter for',
        'foreach function if param process return switch throw trap try using while'
    if ($word -in -split $keywords) { return $true }
    if ($word -notmatch '^\w') { return $false } # A failed search is slow.
    $lookup = $ExecutionContext.InvokeCommand
    $handler, $lookup.CommandNotFoundAction = $lookup.CommandNotFoundAction, $null
    try { [bool] $lookup.GetCommand($word, 'All') } finally { $lookup.CommandNotFoundAction = $handler }
}

function global:__DshAskIsProgram([string] $path) {
    $file = [IO.FileInfo] $path
    $file.Exists -and ($file.Extension -in '.ps1', '.exe', '.bat', '.cmd' -or
        ($file.PSObject.Properties['UnixFileMode'] -and "$($file.UnixFileMode)" -match 'Execute'))
}

# Whether a command is one insertion, deletion, change or swap away.
function global:__DshAskIsTypo([string] $word) {
    $word = $word -replace '[^a-z0-9]', '.'
    $edits = foreach ($i in 0..($word.Length - 1)) {
        $before, $letter, $after = $word.Substring(0, $i), $word[$i], $word.Substring($i + 1)
        "$before(.?$letter|.?)$after"
        $before + ($after -replace '^.?', "`${0}$letter")
    }
    $names = @($ExecutionContext.InvokeCommand.GetCommands('*', 'Alias, Function', $true).Name)
    foreach ($folder in $env:PATH.Split([IO.Path]::PathSeparator)) {
        if ([IO.Directory]::Exists($folder)) { $names += [IO.Directory]::GetFiles($folder) }
    }
    [bool] ($names -match "(^|[/\\])($("$word.|$($edits -join '|')".Replace('.', '[^/\\]')))(\.(exe|bat|cmd|ps1))?$")
}

# PSReadLine offers neither its queue of keys nor a key's script block.
function global:__DshAskEditorField([string] $name) {
    $editor = [Microsoft.PowerShell.PSConsoleReadLine]
    $field = $editor.GetField($name, 'NonPublic, Static, Instance')
    if ($field) { , $field.GetValue($editor.GetField('_singleton', 'NonPublic, Static').GetValue($null)) }
}

# Runs `dsh-ask` from a key. Its message may scroll the screen, and PSReadLine must then draw higher up.
function global:__DshAskHelper([string] $verb, [string] $typed) {
    $editor = [Microsoft.PowerShell.PSConsoleReadLine]
    $program = $ExecutionContext.InvokeCommand.GetCommand('dsh-ask', 'Application')
    if (-not $program) { return $(if ($verb -eq '__choose') { 'run' }) }
    $editor::SetCursorPosition($typed.Length)
    $row, $encoding = [Console]::CursorTop, [Console]::OutputEncoding
    $code = $ExecutionContext.SessionState.PSVariable.GetValue('global:LASTEXITCODE')
    try {
        $env:DSH_ASK_QUESTION, [Console]::OutputEncoding = $typed, [Text.UTF8Encoding]::new()
        (& $program $verb powershell) -join "`n"
    } finally {
        $env:DSH_ASK_QUESTION, [Console]::OutputEncoding, $global:LASTEXITCODE = $null, $encoding, $code
        $top, $instance = $editor.GetField('_initialY', 'NonPublic, Instance'), (__DshAskEditorField '_singleton')
        if ($top) { $top.SetValue($instance, $top.GetValue($instance) + [Console]::CursorTop - $row) }
    }
}

# A line that starts with `ask` is escaped if PowerShell would choke on it, and gets the last failure.
function global:__DshAskPrepare([string] $typed) {
    $state, $shown = $global:__DshAsk, $typed
    if ($typed.Replace([char] 0x2019, "'") -match @APOSTROPHE@) {
        $shown = $typed -replace '["#$&''(),;<>@`{|}\u2018-\u201e]', '`$0'
        [Microsoft.PowerShell.PSConsoleReadLine]::Replace(0, $typed.Length, $shown)
    }
    if ($state.Command -and $state.Status -and -not $state.Doubtful) {
        $env:DSH_ASK_LAST_COMMAND, $env:DSH_ASK_LAST_STATUS = $state.Command, $state.Status
        if ($state.Fresh) { $env:DSH_ASK_LINE = $shown }
    }
    $state.Fresh = $false
}

# Puts a command on the line: for the sentence that is there, or else from the last answer.
function global:__DshAskSuggest {
    $editor, $typed = [Microsoft.PowerShell.PSConsoleReadLine], ''
    $editor::GetBufferState([ref] $typed, [ref] $null)
    if ($found = __DshAskHelper __command $typed) { $editor::Replace(0, $typed.Length, $found) }
}

# Whether Enter should do no more.
function global:__DshAskEnter {
    $state, $editor, $typed = $global:__DshAsk, [Microsoft.PowerShell.PSConsoleReadLine], ''
    $editor::GetBufferState([ref] $typed, [ref] $null)
    $line = $typed -replace "`t", ' '
    # Input that is already waiting means a paste, and makes the next line part of it.
    $followsPaste, $queue = $state.Pasting, (__DshAskEditorField '_queuedKeys')
    $state.Pasting = [Console]::KeyAvailable -or ($queue -and $queue.Count)
    $state.Verdict = ''
    if ($line -match '^ *(ask( .*)?)?$') {
        if ($line.Trim()) { __DshAskPrepare $typed }
        return $false
    }
    $prefix = '^\s*(\?(\s|$)|\uff1f)\s*'
    if ($followsPaste -or $typed -notmatch $prefix) {
        $state.Verdict, $state.Entered = (__DshAskSort ($line -split "`n")[0]), $typed
        if ($followsPaste -or $state.Pasting -or $line -match '^ |\n') {
            $state.Entered = ''
            if ($state.Verdict -eq 'question') { $state.Verdict = 'private' }
            return $false
        }
        if ($state.Mode -eq 'prefix' -or $state.Verdict -eq 'private') { return $false }
        if ($state.Verdict -ne 'question') {
            if (-not (__DshAskIsSentence $line)) { return $false }
            $choice = __DshAskHelper __choose $typed
            if ($choice -ne 'ask') { return $choice -ne 'run' }
        }
    }
    $state.Line, $state.Fresh = $(if ($state.Fresh) { $typed }), $false
    $state.Verdict, $state.Question = 'sent', ($typed -replace $prefix)
    # PSReadLine will not accept an open quote, so the line is cancelled, without the `^C`.
    if ($editor::InViCommandMode()) { $editor::ViInsertMode() }
    $editor::SetCursorPosition($typed.Length)
    $screen = [Console]::Out
    [Console]::SetOut([IO.TextWriter]::Null)
    try { $editor::CancelLine() } finally { [Console]::SetOut($screen) }
    $screen.WriteLine("$([char] 27)[J")
    $editor::AddToHistory($typed)
    $true
}

# At every prompt, since a change of edit mode resets the bindings.
function global:__DshAskBind {
    $vi = [Microsoft.PowerShell.PSConsoleReadLine]::GetOptions().EditMode -eq 'Vi'
    $tables = if ($vi) { @{ Insert = '_viInsKeyMap'; Command = '_viCmdKeyMap' } } else { @{ Plain = '_dispatchTable' } }
    foreach ($mode in $tables.Keys) {
        $earlier, $table = $null, (__DshAskEditorField $tables[$mode])
        if ($table) { foreach ($key in $table.Keys) { if ("$key" -eq 'Enter') { $earlier = $table[$key]; break } } }
        if ($earlier -and $earlier.BriefDescription -eq 'AskOrAcceptLine') { continue }
        $global:__DshAsk.Earlier[$mode -eq 'Command'] = $earlier
        __DshAskSetKey $mode Enter AskOrAcceptLine {
            param($key, $argument)
            if (__DshAskEnter) { return }
            $editor = [Microsoft.PowerShell.PSConsoleReadLine]
            $earlier = $global:__DshAsk.Earlier[$editor::InViCommandMode()]
            if ($earlier) { $earlier.Action.Invoke($key, $argument) } else { $editor::AcceptLine() }
        }
        if (@KEY@) { __DshAskSetKey $mode @KEY@ AskForCommand { __DshAskSuggest } }
    }
}

# The first use of a cmdlet is slow, but only the cmdlet can name one of vi's modes.
function global:__DshAskSetKey($mode, $chord, $name, $action) {
    if ($mode -eq 'Plain') { [Microsoft.PowerShell.PSConsoleReadLine]::SetKeyHandler($chord, $action, $name, $name) }
    else { Set-PSReadLineKeyHandler -ViMode $mode -Chord $chord -BriefDescription $name -ScriptBlock $action }
}

function global:__DshAskRecord([bool] $succeeded) {
    $state = $global:__DshAsk
    $problem = if ($global:Error.Count) { $global:Error[0] }
    if ($state.Verdict -notin '', 'sent') {
        # `$LASTEXITCODE` is stale unless a program failed, which leaves no error record.
        $code = $ExecutionContext.SessionState.PSVariable.GetValue('global:LASTEXITCODE')
        $state.Status = if ($succeeded) { 0 }
        elseif ([object]::ReferenceEquals($problem, $state.LastError) -and $code) { $code }
        elseif ($problem -is [Management.Automation.ErrorRecord] -and
            $problem.FullyQualifiedErrorId -eq 'CommandNotFoundException') { 127 }
        else { 1 }
        $state.Command = if ($state.Verdict -ne 'private') { $state.Entered }
        # A real command may also fail for lack of another, as `npm test` does.
        $state.Doubtful = $state.Verdict -eq 'mistake' -or
            ($state.Status -eq 127 -and -not (__DshAskIsCommand ($state.Entered -split ' ')[0]))
        $state.Fresh = $true
    }
    $env:DSH_ASK_LAST_COMMAND = $env:DSH_ASK_LAST_STATUS = $env:DSH_ASK_LINE = $null
    $state.Verdict, $state.LastError = '', $problem
}

# The host calls this for each line, and runs what it returns.
function global:PSConsoleHostReadLine {
    $succeeded = $?
    $state = $global:__DshAsk
    __DshAskRecord $succeeded
    __DshAskBind
    if (-not $succeeded) { Write-Error '' -ErrorAction Ignore } # PSReadLine reads `$?` too.
    $line = $state.ReadLine.Invoke()
    if ($state.Verdict -eq 'sent') { return '__DshAskSend -ErrorAction Ignore' }
    if (-not "$line") { $state.Verdict = '' } # Abandoned with Ctrl-C.
    # A line that starts with a variable, a string or a bracket is an expression, not a mistake.
    if ($state.Verdict -notin '', 'command' -and $state.Mode -eq 'sentences' -and "$line" -match '^\p{L}') {
        [Console]::Error.WriteLine(@HINT@)
    }
    $line
}

function global:__DshAskSend {
    [CmdletBinding()] param()
    $state = $global:__DshAsk
    $ask = $ExecutionContext.InvokeCommand.GetCommand('ask', 'Application')
    # The question travels in a variable because Windows PowerShell mangles quotes in arguments.
    $variables = @{
        DSH_SHELL = '1'; DSH_ASK_QUESTION = $state.Question; DSH_ASK_LAST_STATUS = $state.Status
        DSH_ASK_LINE = $state.Line
        DSH_ASK_LAST_COMMAND = if (-not ($state.Question -and $state.Doubtful)) { $state.Command }
    }
    $saved = [Environment]::GetEnvironmentVariables()
    try {
        foreach ($name in $variables.Keys) { Set-Item "env:$name" $variables[$name] }
        if ($ask) { & $ask } else { [Console]::Error.WriteLine(@MISSING@); $global:LASTEXITCODE = 127 }
    } finally {
        foreach ($name in $variables.Keys) { Set-Item "env:$name" $saved[$name] }
    }
    if ($global:LASTEXITCODE) { # Makes `$?` false, silently.
        $PSCmdlet.WriteError([Management.Automation.ErrorRecord]::new([Exception] 'ask failed', 'ask', 0, $null))
    }
}

Register-ArgumentCompleter -Native -CommandName ask, dsh-ask -ScriptBlock {
    param($word, $command, $cursor)
    $length = $cursor - $command.Extent.StartOffset
    $program = $ExecutionContext.InvokeCommand.GetCommand('dsh-ask', 'Application')
    if (-not $program) { return }
    $code = $ExecutionContext.SessionState.PSVariable.GetValue('global:LASTEXITCODE')
    $found = & $program __complete $command.Extent.Text.PadRight($length).Substring(0, $length)
    $global:LASTEXITCODE = $code
    foreach ($row in $found) {
        $value, $description = $row.Split("`t")
        $text = if ($value -match '[^\w=:/.-]') { "'$($value -replace "['\u2018-\u201b]", '$0$0')'" } else { $value }
        [Management.Automation.CompletionResult]::new($text, $value, 'ParameterValue', "$description ")
    }
}
