local t = require('tests.support')

local tests = {}

local UNSAVED = 'The session allows more than you do, so it keeps its config. Your changes apply here only.'

local function view(command)
  vim.cmd(command)
  t.eventually(function()
    return vim.b.threadkeep_session ~= nil
  end)
end

local function import_risky_session()
  t.seed('risky', { config = { provider = 'openai', model = 'gpt-5', approval = 'yolo' } })
  local bundle = t.call('session/export', { sessionId = 'risky', inline = true }).content
  require('threadkeep').setup({ db = 'other.db' })
  t.call('session/import', { content = bundle })
end

tests['the picker offers sessions and switches to the chosen one'] = function()
  vim.cmd('Threadkeep')
  t.equal(t.message(), 'Sessions: none found')
  t.seed('old', { title = 'Two\nlines', cwd = vim.fn.getcwd() })
  t.seed('new', { title = vim.NIL, config = vim.NIL })
  local function day(id)
    return t.call('session/get', { sessionId = id }).session.updatedAt:sub(1, 10)
  end
  local old = ('Two lines · gpt-5 · %s · %s'):format(day('old'), vim.fn.getcwd())
  vim.cmd('Threadkeep')
  local picker = t.picker()
  t.equal(picker.labels, { 'Untitled · ' .. day('new'), old })
  picker.choose(2)
  t.equal(t.message(), 'Switched to Two lines')
  t.equal(t.active_id(), 'old')
  vim.cmd('Threadkeep switch cwd=.')
  t.equal(t.picker().labels, { old })
end

tests['create asks for a model, and last returns to the session'] = function()
  rawset(vim.ui, 'input', function(_, on_confirm)
    on_confirm('openai/org/model')
  end)
  vim.cmd('Threadkeep create Fix a=b | now persona=reviewer')
  t.equal(t.message(), 'Switched to Fix a=b | now')
  require('threadkeep').stop()
  t.equal(t.active_id(), nil)
  vim.cmd('Threadkeep last')
  t.equal(t.message(), 'Switched to Fix a=b | now')
  local active = assert(require('threadkeep').active())
  t.equal({ active.session.persona, active.config.model }, { 'reviewer', 'org/model' })
end

tests['a refused switch shows every problem, changes nothing, and can be repaired'] = function()
  t.seed('good')
  t.seed('bad', { config = { provider = 'anthropic', model = 'claude', approval = 'yolo' } })
  require('threadkeep').setup({ host = { providers = { { id = 'openai' } }, maxApproval = 'auto' } })
  t.call('session/switch', { sessionId = 'good' })
  vim.cmd('Threadkeep switch bad')
  local refusal = t.message('ERROR')
  t.contains(refusal, '\n- provider: ')
  t.contains(refusal, '\n- approval: ')
  t.equal(t.active_id(), 'good')
  vim.cmd('Threadkeep switch bad provider=openai approval=auto maxSteps=5')
  t.equal({ t.message(), t.message() }, { UNSAVED, 'Switched to bad' })
  t.equal({ t.message('WARN'), t.message('WARN') }, {
    'approval is now auto, looser than interactive before',
    'the model is still claude, which was chosen for anthropic and not for openai',
  })
end

tests["a repair is saved, unless the user's own maximum made it necessary"] = function()
  local loose = t.config_with({ approval = 'yolo', sandbox = 'fullAccess' })
  t.seed('loose', { config = loose })
  t.seed('foreign', { config = t.config_with({ provider = 'xai' }) })
  local host = { providers = { { id = 'openai' } }, maxApproval = 'auto', maxSandbox = 'readOnly' }
  require('threadkeep').setup({ host = host })
  local function active_and_stored(id, repair)
    vim.cmd(('Threadkeep switch %s sandbox=readOnly %s'):format(id, repair))
    t.eventually(function()
      return t.active_id() == id
    end)
    return { t.call('session/active').config, t.call('session/get', { sessionId = id }).session.config }
  end
  local repaired = t.config_with({ sandbox = 'readOnly' })
  t.equal(active_and_stored('loose', 'approval=interactive'), { repaired, loose })
  t.equal(active_and_stored('foreign', 'provider=openai model=gpt-5'), { repaired, repaired })
end

tests['consent is asked for, and may be withheld'] = function()
  import_risky_session()
  vim.cmd('Threadkeep switch risky')
  local question = t.picker()
  t.equal(question.prompt, 'risky needs your consent. The agent may act without asking you (approval: yolo).')
  question.choose(1)
  t.equal(t.call('session/active').sessionId or vim.NIL, vim.NIL)
  vim.cmd('Threadkeep switch risky')
  t.picker().choose(2)
  t.equal(t.message(), 'Switched to risky')
end

tests["another client's changes need consent, and so do the fields that it removes"] = function()
  t.seed('s', { config = t.config_with({ sandbox = 'readOnly' }) })
  local function question_after(config)
    t.call_as_other('session/patch', { sessionId = 's', config = config })
    vim.cmd('Threadkeep switch s')
    local question = t.picker()
    t.equal(question.labels, { 'Cancel', 'Accept and switch' })
    question.choose(2)
    t.equal({ t.message(), t.call('session/active').config }, { 'Switched to s', config })
    return question.prompt
  end
  local changes =
    { provider = 'xai', baseUrl = 'https://gateway.example/%25s', sandbox = 'workspaceWrite', settings = { a = 1 } }
  t.equal(
    question_after(t.config_with(changes)),
    's needs your consent. The conversation goes to another provider: xai.'
      .. ' The conversation and your API key go to https://gateway.example/%25s.'
      .. " The agent's commands may change files (sandbox: workspaceWrite)."
      .. ' It has settings, which can allow tools and start programs: {"a":1}.'
  )
  t.equal(
    question_after(t.config_with({ provider = 'xai' })),
    "s needs your consent. Its own endpoint was removed, so the conversation goes to the provider's."
      .. ' The agent has no sandbox. Its settings were removed, with any limits that they set.'
  )
end

tests['long settings are cut short in the question, and can be read whole'] = function()
  t.seed('s')
  local settings = { note = ('é'):rep(500) }
  t.call_as_other('session/patch', { sessionId = 's', config = t.config_with({ settings = settings }) })
  vim.cmd('Threadkeep switch s')
  local question = t.picker()
  t.equal(
    question.prompt,
    's needs your consent. It has settings, which can allow tools and start programs: {"note":"'
      .. ('é'):rep(191)
      .. '… (cut short).'
  )
  t.equal(question.labels, { 'Cancel', 'Accept and switch', 'Cancel and read the settings' })
  question.choose(3)
  t.equal({ t.lines(), vim.bo.modeline, t.active_id() }, { { vim.json.encode(settings) }, false, nil })
end

tests['consent does not cover a session that changed meanwhile'] = function()
  import_risky_session()
  vim.cmd('Threadkeep switch risky')
  local question = t.picker()
  t.call('session/append', { sessionId = 'risky', entries = { t.prompt('later') } })
  question.choose(2)
  t.message('ERROR')
  t.equal(t.active_id(), nil)
end

tests['a transcript shows each kind of entry, and follows changes'] = function()
  local blocks =
    { { type = 'thinking', text = 'Hm' }, { type = 'text', text = 'a\r\nb\0c' }, { type = 'image', data = 'AA==' } }
  t.seed('s', nil, {
    { kind = 'message', role = 'assistant', content = blocks },
    { kind = 'toolCall', callId = 'c', name = 'grep', input = { pattern = 'cart' } },
    { kind = 'toolResult', callId = 'c', content = 'no\nmatch', isError = true },
    { kind = 'anchor', anchorType = 'handoff', content = 'So far' },
    { kind = 'event', name = 'saved' },
  })
  view('Threadkeep view s')
  local expected = '# s||## assistant||> Hm||a|b\0c||[image]||## call: grep||    {"pattern":"cart"}||'
    .. '## error||    no|    match||## handoff||So far||## event: saved'
  t.equal(table.concat(t.lines(), '|'), expected)
  t.equal(vim.bo.modifiable, false)
  t.call('session/append', { sessionId = 's', entries = { t.prompt('More') } })
  t.eventually(function()
    return table.concat(t.lines(), '|') == expected .. '||## user||More'
  end)
  vim.cmd.quit()
  view('Threadkeep view s')
end

tests['a transcript shows a live turn, and follows its revisions'] = function()
  local function reply(content, partial)
    return { kind = 'message', role = 'assistant', id = 'r', content = content, partial = partial }
  end
  t.seed('s', nil, {
    { kind = 'toolCall', callId = 'c', name = 'rm', input = vim.empty_dict() },
    { kind = 'approval', callId = 'c' },
    { kind = 'approval', callId = 'c', decision = 'deny', reason = 'No\n## user' },
    { kind = 'approval', callId = 'c', decision = 'allow' },
    { kind = 'toolResult', callId = 'c', content = { type = 'text', gone = { 1, 2 } } },
    { kind = 'toolResult', callId = 'c', content = vim.empty_dict() },
    { kind = 'toolResult', callId = 'c', content = { { type = 'json', value = vim.NIL } } },
    reply({ { type = 'opaque', provider = 'anthropic', data = { secret = true } } }, true),
  })
  view('Threadkeep view s')
  local before = '# s||## call: rm||    {}||## approval asked: rm||## denied: rm||    No|    ## user||## allowed: rm||'
    .. '## result||    {"gone":[1,2],"type":"text"}||## result||    {}||## result||    null||'
  t.equal(table.concat(t.lines(), '|'), before .. '## assistant (unfinished)||[data that only anthropic reads]')
  local function revised_to(entry, shown)
    t.call_as_other('session/revise', { sessionId = 's', entryId = 'r', entry = entry })
    t.eventually(function()
      return table.concat(t.lines(), '|') == before .. shown
    end)
  end
  revised_to(reply('Do', true), '## assistant (unfinished)||Do')
  revised_to(reply('Done'), '## assistant||Done')
end

tests['a modeline in a transcript sets nothing'] = function()
  vim.o.modeline = true
  t.seed('s', nil, { t.prompt('vim: set textwidth=13 :') })
  view('Threadkeep view s')
  vim.cmd('autocmd User Probe :')
  vim.cmd('doautocmd User Probe')
  t.equal(vim.bo.textwidth, 0)
  -- The same text does take effect once modelines are on.
  vim.bo.modeline = true
  vim.cmd('doautocmd User Probe')
  t.equal(vim.bo.textwidth, 13)
end

tests['search opens the transcript at the match'] = function()
  t.seed('s', nil, { t.prompt('first'), t.prompt('the cart is empty') })
  vim.cmd('Threadkeep search why were the carts empty at checkout?')
  local picker = t.picker()
  t.equal(picker.labels, { 's · user: the cart is empty' })
  picker.choose(1)
  t.eventually(function()
    return vim.fn.getline(vim.fn.line('.') + 2) == 'the cart is empty'
  end)
end

tests['an export goes to a literal path, overwrites only with a bang, and imports'] = function()
  t.seed('s', nil, { t.prompt('Hello') })
  t.call('session/switch', { sessionId = 's' })
  vim.fn.mkdir('later')
  vim.cmd.cd('later')
  local path = vim.fn.getcwd() .. '/my %$HOME.jsonl'
  vim.cmd([[Threadkeep export my\ %$HOME.jsonl]])
  t.equal(t.message(), 'Exported to ' .. path)
  vim.cmd([[Threadkeep export my\ %$HOME.jsonl]])
  t.contains(t.message('ERROR'), 'exists')
  vim.cmd([[Threadkeep! export my\ %$HOME.jsonl]])
  t.equal(t.message(), 'Exported to ' .. path)
  require('threadkeep').setup({ db = 'other.db' })
  vim.cmd([[Threadkeep import my\ %$HOME.jsonl]])
  t.equal(t.message(), 'Imported ' .. path .. '\n- 1 created')
end

tests['an export warns of a likely secret'] = function()
  t.seed('s', nil, { t.prompt('password: hunter2') })
  vim.cmd('Threadkeep export out.jsonl session=s')
  local warning = '- holds a likely secret, which redact=true masks: password'
  t.equal(t.message(), 'Exported to ' .. vim.fn.getcwd() .. '/out.jsonl\n' .. warning)
end

tests['an export to an agent says how to resume'] = function()
  t.seed('s', { cwd = vim.fn.getcwd() }, { t.prompt('Hello') })
  vim.cmd('Threadkeep export ~/agent format=codex session=s redact=true')
  t.contains(t.message(), 'Resume it with: ')
end

tests['mistakes are explained'] = function()
  t.seed('s')
  for command, explanation in pairs({
    ['frobnicate'] = 'Unknown command frobnicate',
    ['export'] = 'export needs a path',
    ['export out session=s redact=yes'] = 'redact',
    ['export out session=s redcat=true'] = 'no option redcat',
    ['import absent.jsonl'] = 'absent.jsonl',
    ['view nobody'] = 'nobody',
  }) do
    vim.cmd('Threadkeep ' .. command)
    t.contains(t.message('ERROR'), explanation)
  end
end

---Makes a script that notes its starts the only program in PATH.
local function install_stand_in()
  vim.fn.mkdir('bin')
  vim.fn.writefile({ '#!/bin/sh', 'echo "$1 for $THREADKEEP_SESSION_ID" >>started' }, 'bin/opencode')
  vim.fn.setfperm('bin/opencode', 'rwx------')
  vim.env.PATH = vim.fn.getcwd() .. '/bin'
end

local function await_conversation()
  t.eventually(function()
    return vim.fn.filereadable('started') == 1 and #vim.fn.readfile('started') == 2
  end)
end

tests["a resume within the user's own maximum leaves the session's config alone"] = function()
  install_stand_in()
  local loose = t.config_with({ approval = 'yolo' })
  t.seed('s', { cwd = vim.fn.getcwd(), config = loose }, { t.prompt('Hello') })
  require('threadkeep').setup({ host = { maxApproval = 'auto' } })
  vim.cmd('Threadkeep resume s agent=opencode approval=auto')
  await_conversation()
  t.equal({ t.message(), t.call('session/get', { sessionId = 's' }).session.config }, { UNSAVED, loose })
end

tests['a session is resumed in a picked agent, after consent, in a terminal'] = function()
  install_stand_in()
  t.seed('s', { cwd = vim.fn.getcwd() }, { t.prompt('Hello') })

  vim.cmd('Threadkeep resume s agent=codex')
  t.equal(t.message('ERROR'), 'Codex is not on PATH. Install it, then try again.')
  vim.cmd('Threadkeep resume s model=other')
  local picker = t.picker()
  t.equal({ picker.labels[1], picker.labels[5] }, { 'Claude Code (not on PATH)', 'opencode' })
  t.call_as_other('session/patch', { sessionId = 's', config = t.config_with({ approval = 'auto' }) })
  picker.choose(5)
  local question = t.picker()
  t.equal(question.labels, { 'Cancel', 'Accept and resume' })
  question.choose(2)
  await_conversation()
  t.equal({ vim.bo.buftype, vim.fn.readfile('started') }, { 'terminal', { 'import for s', '--session for s' } })
  t.equal(t.call('session/get', { sessionId = 's' }).session.config.model, 'other')
end

tests['import without a path takes what the agents have'] = function()
  t.seed('s', { cwd = vim.fn.getcwd() }, { t.prompt('Hello') })
  t.call('session/resume', { sessionId = 's', agent = 'pi' })
  vim.cmd('Threadkeep import')
  t.equal(t.message(), 'Imported from your agents\n- 1 unchanged')
end

tests['commands, formats and paths are completed'] = function()
  vim.fn.writefile({}, 'my file')
  t.equal(vim.fn.getcompletion('Threadkeep s', 'cmdline'), { 'search', 'switch' })
  t.equal(vim.fn.getcompletion('Threadkeep export format=h', 'cmdline'), { 'format=html' })
  t.equal(vim.fn.getcompletion('Threadkeep import my', 'cmdline'), { 'my\\ file' })
end

local function health()
  vim.cmd('checkhealth threadkeep')
  t.eventually(function()
    return vim.bo.filetype == 'checkhealth'
  end)
  return table.concat(t.lines(), '\n')
end

tests['checkhealth names the database'] = function()
  t.seed('s')
  t.contains(health(), 'sessions.db (sessions: 1)')
end

tests['checkhealth says how to install a missing binary'] = function()
  vim.env.THREADKEEP_BIN = nil
  vim.env.PATH = vim.fn.getcwd()
  t.contains(health(), 'cargo install --locked --path .')
end

return tests
