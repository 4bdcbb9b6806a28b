-- Plays the user, and waits for the sidecar.

local M = {}

M.config = { provider = 'openai', model = 'gpt-5', approval = 'interactive' }

local messages, pickers = {}, {}

function M.equal(actual, expected)
  if not vim.deep_equal(actual, expected) then
    error(('expected %s\ngot %s'):format(vim.inspect(expected), vim.inspect(actual)), 2)
  end
end

function M.contains(text, part)
  assert(text:find(part, 1, true), ('%q is not in %q'):format(part, text))
end

function M.eventually(condition)
  assert(vim.wait(20000, condition, 5), 'timed out; unread messages: ' .. vim.inspect(messages))
end

local function take(queue)
  M.eventually(function()
    return #queue > 0
  end)
  return table.remove(queue, 1)
end

---The next message that the user is shown, which must have this level.
function M.message(level)
  local message = take(messages)
  assert(message.level == vim.log.levels[level or 'INFO'], vim.inspect(message))
  return message.text
end

---The next picker, with its `prompt`, its `labels` and a function to `choose` by position.
function M.picker()
  return take(pickers)
end

---Calls a function whose last argument is a callback, and returns what the callback got.
function M.await(start, ...)
  local outcomes, arguments, count = {}, { ... }, select('#', ...) + 1
  arguments[count] = function(err, result)
    table.insert(outcomes, { err = err, result = result })
  end
  start(unpack(arguments, 1, count))
  local outcome = take(outcomes)
  return outcome.err, outcome.result
end

function M.call(method, params)
  local err, result = M.await(require('threadkeep').request, method, params)
  M.equal(err, nil)
  return result
end

---The reply that another program gets, from a sidecar of its own on the same database.
function M.reply_to_other(method, params)
  local input = vim.tbl_map(vim.json.encode, {
    { jsonrpc = '2.0', id = 1, method = 'initialize', params = { clientInfo = { name = 'other' } } },
    { jsonrpc = '2.0', id = 2, method = method, params = params },
  })
  local output = vim.system({ vim.env.THREADKEEP_BIN, 'serve' }, { stdin = input }):wait().stdout
  return vim.json.decode(vim.split(tostring(output), '\n')[2])
end

function M.call_as_other(method, params)
  local reply = M.reply_to_other(method, params)
  M.equal(reply.error, nil)
  return reply.result
end

function M.config_with(fields)
  return vim.tbl_extend('force', M.config, fields)
end

function M.prompt(content)
  return { kind = 'message', role = 'user', content = content }
end

function M.seed(id, fields, entries)
  M.call('session/create', vim.tbl_extend('force', { sessionId = id, title = id, config = M.config }, fields or {}))
  if entries then
    M.call('session/append', { sessionId = id, entries = entries })
  end
end

function M.active_id()
  return vim.tbl_get(require('threadkeep').active() or {}, 'session', 'sessionId')
end

function M.lines()
  return vim.api.nvim_buf_get_lines(0, 0, -1, false)
end

---Runs a command that shows a transcript, and waits for its text.
function M.view(command)
  vim.cmd(command)
  M.eventually(function()
    return vim.b.threadkeep_session ~= nil and vim.fn.getline(1) ~= ''
  end)
end

function M.session(id)
  return M.call('session/get', { sessionId = id }).session
end

function M.plugin_folder()
  return vim.fs.dirname(vim.fs.dirname(vim.api.nvim_get_runtime_file('plugin/threadkeep.lua', false)[1]))
end

---A signal takes effect only once the process runs, and its other threads could answer a call until then.
function M.freeze(pid)
  vim.uv.kill(pid, 'sigstop')
  while not table.concat(vim.fn.readfile('/proc/' .. pid .. '/status')):find('State:\tT') do
    vim.uv.sleep(1)
  end
end

---The sidecar is the only child of a test's Neovim.
function M.sidecar_pid()
  return vim.api.nvim_get_proc_children(vim.fn.getpid())[1]
end

function M.run(suite, name)
  rawset(vim, 'notify', function(text, level)
    table.insert(messages, { text = text, level = level or vim.log.levels.INFO })
  end)
  rawset(vim.ui, 'select', function(items, options, on_choice)
    table.insert(pickers, {
      prompt = options.prompt,
      labels = vim.tbl_map(options.format_item or tostring, items),
      choose = function(index)
        on_choice(items[index], index)
      end,
    })
  end)
  require(suite)[name]()
  -- An error in a callback does not reach the test, but is left here.
  M.equal(vim.v.errmsg, '')
  vim.cmd('qall!')
end

return M
