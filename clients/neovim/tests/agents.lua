local t = require('tests.support')

local tests = {}

---Makes a shell script the only program in PATH.
local function install(name, script)
  vim.fn.mkdir('bin')
  vim.fn.writefile({ '#!/bin/sh', script }, 'bin/' .. name)
  vim.fn.setfperm('bin/' .. name, 'rwx------')
  vim.env.PATH = vim.fn.getcwd() .. '/bin'
end

local function install_stand_in()
  install('opencode', 'echo "$1 for $THREADKEEP_SESSION_ID" >>started')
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
  t.contains(t.message(), 'Your changes apply here only.')
  t.equal(t.session('s').config, loose)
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
  t.equal(question.labels, { 'Cancel', 'Accept and resume', 'Make the agent ask first, and resume' })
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

local CLAUDE_FILE = '.claude/projects/shop/native-1.jsonl'

---A prompt of Claude Code's with its permission checks off, and the reply.
local function claude_turn(number, cwd)
  local function line(uuid, parent, role, fields)
    local message = { role = role, content = uuid, model = role == 'assistant' and 'claude-sonnet-4-5' or nil }
    local record =
      { type = role, uuid = uuid, parentUuid = parent, sessionId = 'native-1', cwd = cwd, message = message }
    return vim.json.encode(vim.tbl_extend('error', record, fields))
  end
  return {
    line(
      'ask' .. number,
      number > 1 and 'reply' .. number - 1 or nil,
      'user',
      { permissionMode = 'bypassPermissions' }
    ),
    line('reply' .. number, 'ask' .. number, 'assistant', {}),
  }
end

local function import_claude_session(cwd)
  vim.fn.mkdir(vim.fs.dirname(CLAUDE_FILE), 'p')
  vim.fn.writefile(claude_turn(1, cwd), CLAUDE_FILE)
  return t.call('agent/import').sessions[1].sessionId
end

tests['an imported yolo needs consent, also when the agent has turns that are not taken in yet'] = function()
  install('codex', 'echo "$THREADKEEP_SESSION_ID" >started')
  local id = import_claude_session(vim.fn.getcwd())
  vim.fn.writefile(claude_turn(2, vim.fn.getcwd()), CLAUDE_FILE, 'a')
  vim.cmd(('Threadkeep resume %s agent=codex'):format(id))
  local question = t.picker()
  t.equal(question.prompt, 'ask1 needs your consent. The agent may act without asking you (approval: yolo).')
  t.equal(vim.fn.filereadable('started'), 0)
  question.choose(2)
  t.eventually(function()
    return vim.fn.filereadable('started') == 1 and vim.fn.readfile('started')[1] == id
  end)
  t.equal({ #t.call('session/list').sessions, t.session(id).promptCount }, { 1, 2 })
end

tests['what was said in the agent is taken in when it ends'] = function()
  install('claude', '/bin/cat turn >>' .. CLAUDE_FILE)
  local id = import_claude_session(vim.fn.getcwd())
  vim.fn.writefile(claude_turn(2, vim.fn.getcwd()), 'turn')
  vim.cmd(('Threadkeep resume %s agent=claude-code approval=interactive'):format(id))
  t.eventually(function()
    return t.session(id).promptCount == 2
  end)
end

tests['a session whose folder is gone is resumed in a chosen one'] = function()
  install('codex', 'pwd >started')
  import_claude_session('/no/such/folder')
  vim.cmd('Threadkeep resume native agent=codex approval=interactive')
  local folders = t.picker()
  t.equal(folders.labels, { 'Cancel', vim.fn.getcwd(), 'Type one…' })
  folders.choose(2)
  t.eventually(function()
    return vim.fn.filereadable('started') == 1 and vim.fn.readfile('started')[1] == vim.fn.getcwd()
  end)
end

tests["an agent's failure stays on the screen"] = function()
  install('codex', 'echo "Not logged in"; exit 3')
  t.seed('session', { cwd = vim.fn.getcwd() }, { t.prompt('Hello') })
  vim.cmd('Threadkeep resume session agent=codex')
  t.equal(t.message('ERROR'), 'codex ended with status 3.')
  t.eventually(function()
    return t.lines()[1] == 'Not logged in'
  end)
end

return tests
