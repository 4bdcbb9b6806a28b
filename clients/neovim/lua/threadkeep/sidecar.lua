-- Starts the sidecar when it is first needed and again if it dies, and tracks its active session.

local Connection = require('threadkeep.connection')
local config = require('threadkeep.config')
local message = require('threadkeep.message')
local retry = require('threadkeep.retry')

local MAX_RESTARTS_A_MINUTE = 3

local M = {}

---@class threadkeep.Active
---@field session threadkeep.Session
---@field config threadkeep.Config
---@field env table<string, string>

---@type threadkeep.Active?
M.active = nil

---@type threadkeep.InitializeResult?
M.info = nil

---@type threadkeep.Connection?
local current

---@type integer[]
local deaths = {}

local function ignore() end

---@param name string
---@param data table
local function emit(name, data)
  vim.api.nvim_exec_autocmds('User', { pattern = name, data = data, modeline = false })
end

---@param result threadkeep.SwitchResult?
local function set_active(result)
  M.active = result and { session = result.session, config = result.config, env = result.env }
  vim.cmd.redrawstatus({ bang = true })
end

---@param changes threadkeep.Changes
---@param session_id string
---@return boolean
function M.concerns(changes, session_id)
  return changes.overflowed
    or vim.iter(changes.changes):any(function(change)
      return change.sessionId == session_id
    end)
end

---@param changes threadkeep.Changes
local function on_changes(changes)
  local active = M.active
  if current and active and M.concerns(changes, active.session.sessionId) then
    current:request('session/get', { sessionId = active.session.sessionId }, function(_, result)
      if result then
        active.session = result.session
        vim.cmd.redrawstatus({ bang = true })
      end
    end)
    current:request('session/active', nil, function(_, result)
      if result and M.active == active then
        if type(result.sessionId) ~= 'string' then
          set_active(nil)
        elseif type(result.config) == 'table' then
          active.config = result.config
        end
      end
    end)
  end
  emit('ThreadkeepChanged', changes)
end

---Calls take effect in the order sent, so nothing here waits for a reply.
---@param connection threadkeep.Connection
local function greet(connection)
  local hello = { clientInfo = { name = 'neovim' }, workspace = vim.fn.getcwd(), host = config.options.host }
  connection:initialize(hello, function(err, info)
    M.info = info
    if err and current == connection then
      M.stop()
    end
  end)
  connection:request('session/subscribe', nil, ignore)
  if M.active then
    connection:request('session/switch', { sessionId = M.active.session.sessionId }, function(err, result)
      if err and err.data.kind == 'outcomeUnknown' then
        return
      end
      set_active(result)
      if err then
        vim.notify('Threadkeep restarted without its active session: ' .. err.message, vim.log.levels.WARN)
      end
      on_changes({ changes = {}, overflowed = true })
    end)
  end
end

---@return threadkeep.Connection? connection
---@return string? problem
local function connect()
  if current then
    return current
  end
  deaths = vim.tbl_filter(function(at)
    return vim.uv.now() - at < 60000
  end, deaths)
  if #deaths > MAX_RESTARTS_A_MINUTE then
    return nil, 'The sidecar keeps ending. Try again in a minute; its messages are in ' .. vim.lsp.log.get_filename()
  end
  local binary, problem = config.find_binary()
  if not binary then
    return nil, problem
  end
  local command = { binary, 'serve', config.options.db and '--db=' .. config.absolute(config.options.db) }
  local ok, spawned
  ok, spawned = pcall(Connection.spawn, command, on_changes, function()
    if current == spawned then
      current = nil
      table.insert(deaths, vim.uv.now())
      if M.active and not connect() then
        set_active(nil)
      end
    end
  end)
  if not ok then
    return nil, tostring(spawned)
  end
  current = spawned
  greet(spawned)
  return spawned
end

---Calls any method of the protocol. JSON's null is `vim.NIL`, or in Neovim 0.11's results nil.
---@param method threadkeep.Method
---@param params table?
---@param callback threadkeep.Callback
---@param on_progress threadkeep.OnProgress? Only for methods that take a `workDoneToken`.
---@return fun() cancel
function M.request(method, params, callback, on_progress)
  local own = retry.with_ids(method, params or {})
  local connection, problem = connect()
  local refusal = message.refusal(own)
  if refusal or not connection then
    vim.schedule(function()
      callback(refusal or { message = tostring(problem), data = { kind = 'sidecarFailed' } })
    end)
    return ignore
  end

  local sends_left, cancel = retry.allowed_sends(method, own), ignore
  ---@param to threadkeep.Connection
  ---@param lost threadkeep.Error? How the try before ended.
  local function send(to, lost)
    sends_left = sends_left - 1
    cancel = to:request(method, own, function(err, result)
      local successor = err and err.data.kind == 'outcomeUnknown' and sends_left > 0 and not to.closed and connect()
      if successor then
        return send(successor, err)
      elseif not err and method == 'session/switch' and own.dryRun ~= true then
        set_active(result)
        emit('ThreadkeepSwitched', result)
      end
      -- A successor that could not be initialized says nothing about the try before.
      callback(err and to.closed and lost or err, result)
    end, on_progress)
  end
  send(connection)
  return function()
    sends_left = 0
    cancel()
  end
end

---Follows `nextCursor` to the end, and gives one result in which the pages' top-level lists are joined.
---@param method threadkeep.Method
---@param params table
---@param callback threadkeep.Callback
function M.collect(method, params, callback)
  local whole = {}
  local function fetch(cursor)
    M.request(method, vim.tbl_extend('force', params, { cursor = cursor }), function(err, page)
      if err then
        return callback(err)
      end
      for key, value in pairs(page) do
        whole[key] = vim.islist(whole[key]) and vim.islist(value) and vim.list_extend(whole[key], value) or value
      end
      if type(page.nextCursor) == 'string' then
        return fetch(page.nextCursor)
      end
      callback(nil, whole)
    end)
  end
  fetch(nil)
end

---Ends the sidecar, and with it the active session. The next call starts another.
function M.stop()
  local connection = current
  current, deaths = nil, {}
  if connection then
    connection:close()
  end
  set_active(nil)
end

vim.api.nvim_create_autocmd('VimLeavePre', {
  group = vim.api.nvim_create_augroup('threadkeep.sidecar', {}),
  callback = M.stop,
})

return M
