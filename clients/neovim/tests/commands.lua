local t = require('tests.support')

local tests = {}

local UNSAVED = 'The session allows more than you do, so it keeps its config. Your changes apply here only.'

local function import_risky_session()
  t.seed('risky', { config = { provider = 'openai', model = 'gpt-5', approval = 'yolo' } })
  local bundle = t.call('session/export', { sessionId = 'risky', inline = true }).content
  require('threadkeep').setup({ db = 'other.db' })
  t.call('session/import', { content = bundle })
end

tests['the picker offers sessions and switches to the chosen one'] = function()
  vim.cmd('Threadkeep')
  t.equal(t.message(), "There are no sessions yet. :Threadkeep import takes in your agents' sessions.")
  t.seed('old', { title = 'Two\nlines', cwd = vim.fn.getcwd() })
  t.seed('new', { title = vim.NIL, config = vim.NIL })
  local function day(id)
    return t.call('session/get', { sessionId = id }).session.updatedAt:sub(1, 10)
  end
  local old = ('Two lines · gpt-5 · %s · %s · old'):format(day('old'), vim.fs.basename(vim.fn.getcwd()))
  vim.cmd('Threadkeep')
  local picker = t.picker()
  t.equal(picker.labels, { ('Untitled · %s · new'):format(day('new')), old })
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

tests['a refused switch changes nothing, and can be repaired'] = function()
  t.seed('good')
  t.seed('bad', { config = { provider = 'anthropic', model = 'claude', approval = 'yolo' } })
  require('threadkeep').setup({ host = { providers = { { id = 'openai' } }, maxApproval = 'auto' } })
  t.call('session/switch', { sessionId = 'good' })
  vim.cmd('Threadkeep switch bad')
  local providers = t.picker()
  t.equal(providers.labels, { 'Cancel', 'openai', 'Type one…' })
  providers.choose(2)
  t.equal(t.message(), UNSAVED)
  local modes = t.picker()
  t.equal({ modes.prompt, modes.labels }, {
    'The approval mode of bad is looser than your `host` option allows. Choose another',
    { 'Cancel', 'interactive · ask before acting', 'auto · act without asking, within limits' },
  })
  modes.choose(1)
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

tests["an export's extension chooses its format"] = function()
  t.seed('s', nil, { t.prompt('Hello') })
  for path, start in pairs({
    ['out.md'] = '# s',
    ['out.MARKDOWN'] = '# s',
    ['out.html'] = '<!doctype html>',
    ['out.htm'] = '<!doctype html>',
    ['out.jsonl'] = '{',
    ['bundle.md format=bundle'] = '{',
  }) do
    vim.cmd('Threadkeep export session=s ' .. path)
    t.message()
    t.equal(vim.fn.readfile(path:match('%S+'))[1]:lower():sub(1, #start), start)
  end
end

tests['every command takes the start of an id'] = function()
  t.seed('abcdef', { title = 'Cart', cwd = vim.fn.getcwd() }, { t.prompt('Hello') })
  for _, step in ipairs({
    { 'export out.jsonl session=abc', 'Exported to ' .. vim.fn.getcwd() .. '/out.jsonl' },
    { 'rename Basket session=abc', 'Renamed to Basket' },
    { 'delete abc', 'Moved Basket to the trash. :Threadkeep undo brings it back.' },
    { 'trash abc', 'Brought back Basket', choice = 1 },
    { 'switch abc', 'Switched to Basket' },
  }) do
    vim.cmd('Threadkeep ' .. step[1])
    if step.choice then
      t.picker().choose(step.choice)
    end
    t.equal(t.message(), step[2])
  end
  t.view('Threadkeep fork abc')
  t.equal(t.session(vim.b.threadkeep_session).forkedFrom.sessionId, 'abcdef')
  vim.cmd.quit()
  t.view('Threadkeep view abcd')
  t.equal(vim.b.threadkeep_session, 'abcdef')
end

tests['a whole id wins over longer ones, and a shared start gives a choice'] = function()
  for _, id in ipairs({ 'a', 'a123456789-one', 'a123456789-two' }) do
    t.seed(id, { title = 'Same', config = t.config })
  end
  vim.cmd('Threadkeep switch a')
  t.equal({ t.message(), t.active_id() }, { 'Switched to Same', 'a' })
  vim.cmd('Threadkeep switch a1')
  local picker, row = t.picker(), 'Same · gpt-5 · ' .. t.session('a').updatedAt:sub(1, 10)
  t.equal(picker.labels, { row .. ' · a123456789-t', row .. ' · a123456789-o' })
end

tests['a fork can be told from its original'] = function()
  t.seed('s', { config = vim.NIL }, { t.prompt('Hello') })
  local day = t.call('session/fork', { sessionId = 's', newSessionId = 'f' }).session.updatedAt:sub(1, 10)
  vim.cmd('Threadkeep view')
  t.equal(t.picker().labels, { ('s · fork · %s · f'):format(day), ('s · %s · s'):format(day) })
end

tests['the viewed session is renamed, deleted and brought back'] = function()
  t.seed('s', nil, { t.prompt('Hello') })
  t.view('Threadkeep view s')
  rawset(vim.ui, 'input', function(options, on_confirm)
    on_confirm(options.default .. '!')
  end)
  for _, step in ipairs({ { 'rename', '# s!' }, { 'delete', '# s! (in the trash)' }, { 'undo', '# s!' } }) do
    vim.cmd('Threadkeep ' .. step[1])
    t.message()
    t.eventually(function()
      return vim.fn.getline(1) == step[2]
    end)
  end
  vim.cmd('Threadkeep undo')
  t.equal(t.message(), 'There is no delete to undo. :Threadkeep trash has the earlier ones.')
end

tests['no session is active once another program has deleted it'] = function()
  t.seed('s')
  t.call('session/switch', { sessionId = 's' })
  t.call_as_other('session/delete', { sessionId = 's' })
  t.equal(t.message('WARN'), 's was deleted, so no session is active.')
  t.equal(require('threadkeep').statusline(), '')
end

tests['a missing model is picked from those in use'] = function()
  t.seed('other')
  local line = '{"type":"user","uuid":"u","sessionId":"native-1","message":{"role":"user","content":"Hi"}}'
  vim.fn.writefile({ line }, 'native-1.jsonl')
  t.call('session/import', { path = vim.fs.abspath('native-1.jsonl'), format = 'claude-code' })
  t.seed('known', { config = t.config_with({ provider = 'anthropic', model = 'opus' }) })
  vim.cmd('Threadkeep switch native')
  local picker = t.picker()
  t.equal({ picker.prompt, picker.labels }, { 'Hi has no model. Choose one', { 'Cancel', 'opus', 'Type one…' } })
  picker.choose(2)
  t.equal({ t.message(), t.call('session/active').config.model }, { 'Switched to Hi', 'opus' })
end

tests['yolo can be turned down without giving up the session'] = function()
  import_risky_session()
  vim.cmd('Threadkeep switch risky')
  local question = t.picker()
  t.equal(question.labels, { 'Cancel', 'Accept and switch', 'Make the agent ask first, and switch' })
  question.choose(3)
  t.equal({ t.message(), t.call('session/active').config }, { 'Switched to risky', t.config })
end

tests['a database that cannot be opened names the option'] = function()
  require('threadkeep').setup({ db = '.' })
  vim.cmd('Threadkeep view')
  t.contains(t.message('ERROR'), 'The `db` option of setup()')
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

tests['commands, formats and paths are completed'] = function()
  vim.fn.writefile({}, 'my file')
  t.equal(vim.fn.getcompletion('Threadkeep s', 'cmdline'), { 'search', 'switch' })
  t.equal(vim.fn.getcompletion('Threadkeep export format=h', 'cmdline'), { 'format=html' })
  t.equal(vim.fn.getcompletion('Threadkeep import my', 'cmdline'), { 'my\\ file' })
end

return tests
