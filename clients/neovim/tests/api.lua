local t = require('tests.support')

local tests = {}

local function activate(fields)
  t.seed('s', fields)
  t.call('session/switch', { sessionId = 's' })
  return require('threadkeep')
end

local function status()
  local format = "%{%v:lua.require'threadkeep'.statusline()%}"
  return vim.api.nvim_eval_statusline(format, { maxwidth = 200 }).str
end

tests['the status line keeps a title as text, and follows a rename'] = function()
  t.equal(status(), '')
  t.equal(t.sidecar_pid(), nil)
  activate({ title = '100% %{1+1} %#Error# %{%2+2%} %=' })
  t.equal(status(), '100% %{1+1} %#Error# %{%2+2%} %= (gpt-5)')
  t.call('session/patch', { sessionId = 's', title = 'New', config = t.config_with({ model = 'o3' }) })
  t.eventually(function()
    return status() == 'New (o3)'
  end)
end

tests['the window is whole, over several pages'] = function()
  local threadkeep = activate()
  local long = ('x'):rep(3 * 2 ^ 20)
  local messages =
    { { role = 'user', content = { { type = 'text', text = long } } }, { role = 'assistant', content = long } }
  for _, message in ipairs(messages) do
    threadkeep.append({ vim.tbl_extend('force', message, { kind = 'message' }) })
  end
  local _, window = t.await(threadkeep.window, 'openai-chat')
  assert(vim.deep_equal(window.messages, messages))
end

tests['a call that the sidecar cannot read is still answered'] = function()
  local threadkeep = activate()
  local function refusal(data)
    local err = t.await(threadkeep.append, { { kind = 'event', name = 'probe', data = data } })
    return err and err.data.kind
  end
  for _, bytes in ipairs({ '\255', '\192\128', '\237\160\128', '\244\144\128\128', 'cut \226\130' }) do
    t.equal(refusal(bytes), 'parseError')
  end
  local deep = {}
  for _ = 1, 200 do
    deep = { deep }
  end
  t.equal(refusal(deep), 'tooLarge')
  t.equal(refusal(('x'):rep(2 ^ 26)), 'tooLarge')
  t.equal(refusal(print), 'invalidParams')
  t.equal(refusal(('é\0€😀 '):rep(100000)), nil)
end

tests['only a real switch is announced'] = function()
  local announced = {}
  vim.api.nvim_create_autocmd('User', {
    pattern = 'ThreadkeepSwitched',
    callback = function(event)
      table.insert(announced, event.data.env)
    end,
  })
  activate({ bindings = { staffId = '7' } })
  t.seed('other')
  t.call('session/switch', { sessionId = 'other', dryRun = true })
  t.equal(announced, { { THREADKEEP_SESSION_ID = 's', THREADKEEP_STAFF_ID = '7' } })
  t.equal(t.active_id(), 's')
end

tests['a killed sidecar comes back with its session, and a fork is not repeated'] = function()
  local threadkeep = activate()
  local pid = t.sidecar_pid()
  t.freeze(pid)
  threadkeep.append({ t.prompt('one') })
  threadkeep.append({ t.prompt('two') })
  local err = t.await(function(callback)
    threadkeep.request('session/fork', { sessionId = 's' }, callback)
    vim.uv.kill(pid, 'sigkill')
  end)
  t.equal(err.data.kind, 'outcomeUnknown')
  t.equal(t.call('session/active').sessionId, 's')
  local _, window = t.await(threadkeep.window, nil)
  t.equal({ #window.entries, window.entries[1].content, window.entries[2].content }, { 2, 'one', 'two' })
  t.equal(#t.call('session/list').sessions, 1)
end

tests["a method's mark or a call's params make it repeatable, unless it was cancelled"] = function()
  local threadkeep = activate()
  local key = { format = 'claude-code', project = 'p', nativeId = 'n' }
  local lines = { { type = 'user', message = { content = 'once' } } }
  local entry, outcomes = t.prompt('same'), {}
  local function send(name, method, params)
    return threadkeep.request(method, params, function(err)
      outcomes[name] = err and err.data.kind or 'answered'
    end)
  end
  local pid = t.sidecar_pid()
  t.freeze(pid)
  send('read', 'session/list', {})
  send('cancelled', 'session/list', {})()
  send('sync', 'remote/sync', { remote = 'postgres://w@/db?host=' .. vim.fn.getcwd() })
  send('dry', 'session/switch', { sessionId = 's', dryRun = true })
  send('inline', 'session/export', { sessionId = 's', inline = true })
  send('file', 'session/export', { sessionId = 's', path = vim.fs.abspath('s.jsonl') })
  send('entries', 'session/append', { sessionId = 's', entries = { entry, entry } })
  send('lines', 'source/append', { key = key, lines = lines })
  vim.uv.kill(pid, 'sigkill')
  t.eventually(function()
    return vim.tbl_count(outcomes) == 8
  end)
  t.equal(outcomes, {
    read = 'answered',
    cancelled = 'outcomeUnknown',
    sync = 'remote',
    dry = 'answered',
    inline = 'answered',
    file = 'outcomeUnknown',
    entries = 'answered',
    lines = 'answered',
  })
  t.equal({ entry, t.call('session/get', { sessionId = 's' }).session.promptCount }, { t.prompt('same'), 2 })
  t.equal(t.call('source/read', { key = key }).lines, lines)
end

tests['a sidecar of another protocol gets no call'] = function()
  local protocol = require('threadkeep.protocol')
  local version = protocol.version
  protocol.version = 0
  t.equal(t.await(require('threadkeep').request, 'session/create', {}), {
    message = vim.env.THREADKEEP_BIN .. ' speaks protocol 1, and this plugin 0. Update the older one.',
    data = { kind = 'sidecarFailed' },
  })
  protocol.version = version
  t.equal(t.call('session/list').sessions, {})
end

tests['a call that is made just before a stop takes effect'] = function()
  local threadkeep = require('threadkeep')
  threadkeep.request('session/create', { sessionId = 's' }, function() end)
  threadkeep.stop()
  t.equal(t.call('session/get', { sessionId = 's' }).session.sessionId, 's')
end

tests['restarts are bounded'] = function()
  local threadkeep = require('threadkeep')
  threadkeep.setup({ binary = 'false' })
  local kinds = {}
  for attempt = 1, 5 do
    kinds[attempt] = t.await(threadkeep.request, 'session/create', {}).data.kind
  end
  t.equal(kinds, { 'outcomeUnknown', 'outcomeUnknown', 'outcomeUnknown', 'outcomeUnknown', 'sidecarFailed' })
end

tests['a database that cannot be opened is the error of the first call'] = function()
  local threadkeep = require('threadkeep')
  threadkeep.setup({ db = '.' })
  t.equal(t.await(threadkeep.request, 'session/list', {}).data.kind, 'storage')
end

tests['an append without a callback shows its warnings'] = function()
  local entries = { t.prompt({ { type = 'image', fileId = 'f' } }) }
  activate().append(entries)
  t.equal(t.message('WARN'), t.call('session/append', { sessionId = 's', entries = entries }).warnings[1].message)
end

tests['a second setup keeps the limits of the first, until one is removed by name'] = function()
  local threadkeep = require('threadkeep')
  t.seed('loose', { config = t.config_with({ approval = 'yolo' }) })
  local function refusal()
    local err = t.await(threadkeep.request, 'session/switch', { sessionId = 'loose' })
    return err and err.data.problems[1].code
  end
  threadkeep.setup({ host = { maxApproval = 'auto' } })
  threadkeep.setup({ config = t.config })
  t.equal(refusal(), 'aboveMaximum')
  threadkeep.setup({ host = { envPrefix = 'CHAT_' } })
  t.equal(refusal(), 'aboveMaximum')
  threadkeep.setup({ host = { maxApproval = vim.NIL } })
  t.equal(refusal(), nil)
  threadkeep.setup({ config = t.config_with({ model = 'o3' }) })
  t.equal(assert(threadkeep.active()).env, { CHAT_SESSION_ID = 'loose' })
end

tests['a late reply goes to the session that it names'] = function()
  t.seed('earlier')
  local threadkeep = activate()
  threadkeep.append({ t.prompt('late') }, nil, 'earlier')
  local _, window = t.await(function(callback)
    threadkeep.window(nil, callback, 'earlier')
  end)
  t.equal({ window.entries[1].content, t.session('s').entryCount }, { 'late', 0 })
end

tests['an empty table is an object wherever one is expected, and a list elsewhere'] = function()
  require('threadkeep').setup({ host = { providers = { { id = 'openai' } }, confirm = {} } })
  t.seed('s', { bindings = {}, metadata = {}, tags = {}, config = t.config_with({ settings = {} }) })
  t.call('session/switch', { sessionId = 's', overrides = {}, accept = {} })
  t.call('session/patch', { sessionId = 's', metadata = { list = {} } })
  local call =
    { kind = 'toolCall', callId = 'c', name = 'ls', input = {}, meta = {}, providerOptions = { openai = {} } }
  local patch = { merge = true, metadata = {}, bindings = {} }
  t.call('session/append', { sessionId = 's', entries = { call }, patch = patch })
  local stored, session = t.call('session/entries', { sessionId = 's' }).entries[1], t.session('s')
  t.equal(
    vim.json.encode({ stored.input, stored.meta, stored.providerOptions, session.metadata, session.config.settings }),
    '[{},{},{"openai":{}},{"list":[]},{}]'
  )
  t.equal(vim.json.encode(call.input), '[]')
end

tests['without an active session, append says so'] = function()
  t.equal(t.await(require('threadkeep').append, { t.prompt('Hello') }).data.kind, 'notFound')
end

tests['a long call reports progress, and its callback hears of a cancellation'] = function()
  local threadkeep = require('threadkeep')
  t.seed('long', nil, vim.fn['repeat']({ { kind = 'event', name = ('x'):rep(100) } }, 20000))
  local path = t.call('session/export', { sessionId = 'long', path = vim.fs.abspath('long.jsonl') }).files[1]
  threadkeep.setup({ db = 'other.db' })
  local err = t.await(function(callback)
    local cancel
    cancel = threadkeep.request('session/import', { path = path }, callback, function()
      cancel()
    end)
  end)
  t.equal(err.data.kind, 'cancelled')
  vim.cmd('Threadkeep import long.jsonl')
  vim.cmd('Threadkeep cancel')
  t.equal(t.message('ERROR'), 'The call was cancelled.')
  t.equal(t.call('session/list').sessions, {})
end

tests['leaving Neovim saves what was sent and ends the sidecar'] = function()
  local threadkeep = activate()
  local pid = t.sidecar_pid()
  threadkeep.append({ t.prompt('Bye') })
  vim.api.nvim_exec_autocmds('VimLeavePre', {})
  t.eventually(function()
    return vim.uv.kill(pid, 0) == nil
  end)
  t.equal(t.call('session/get', { sessionId = 's' }).session.promptCount, 1)
end

return tests
