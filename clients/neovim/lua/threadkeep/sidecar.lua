-- Starts the sidecar when it is first needed and again if it dies, and tracks its active session.

local Connection = require('threadkeep.connection')
local config = require('threadkeep.config')
local message = require('threadkeep.message')
local remembered = require('threadkeep.remembered')
local retry = require('threadkeep.retry')
local text = require('threadkeep.text')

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
  if not result then
    remembered.forget_session()
  end
  vim.cmd.redrawstatus({ bang = true })
end

---@return string?
function M.active_id()
  return M.active and M.active.session.sessionId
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

---Asks the sidecar what has become of the active session and its config.
---@param connection threadkeep.Connection
---@param on_done fun()
local function refresh_active(connection, on_done)
  connection:request('session/active', nil, function(_, result)
    if result and M.active then
      remembered.follow('session/active', {}, result)
      if type(result.sessionId) ~= 'string' then
        set_active(nil)
      elseif type(result.config) == 'table' then
        M.active.config = result.config
        vim.cmd.redrawstatus({ bang = true })
      end
    end
    on_done()
  end)
end

---@param changes threadkeep.Changes
local function on_changes(changes)
  local active = M.active
  if current and active and M.concerns(changes, active.session.sessionId) then
    current:request('session/get', { sessionId = active.session.sessionId }, function(err, result)
      local is_gone = (err and err.data.kind == 'notFound') or (result and type(result.session.trashedAt) == 'string')
      if is_gone and M.active == active then
        set_active(nil)
        vim.notify(text.title(active.session) .. ' was deleted, so no session is active.', vim.log.levels.WARN)
      elseif result then
        active.session = result.session
        vim.cmd.redrawstatus({ bang = true })
      end
    end)
  end
  emit('ThreadkeepChanged', changes)
end

---Gives a new sidecar the active session of the one before.
---@param connection threadkeep.Connection
local function switch_back(connection)
  ---@param result threadkeep.SwitchResult?
  ---@param refusal string?
  local function settle(result, refusal)
    set_active(result)
    if refusal then
      vim.notify('Threadkeep restarted without its active session: ' .. refusal, vim.log.levels.WARN)
    end
    on_changes({ changes = {}, overflowed = true })
  end
  local params = remembered.switch_back()
  if not params then
    return settle(nil, 'a change to its config was under way.')
  end
  connection:request('session/switch', params, function(err, result)
    -- If this sidecar has died too, the next one tries again.
    if not err or err.data.kind ~= 'outcomeUnknown' then
      settle(result, err and err.message)
    end
  end)
end

---Calls take effect in the order sent, so nothing here waits for a reply.
---@param connection threadkeep.Connection
local function greet(connection)
  local hello = { clientInfo = { name = 'neovim' }, workspace = vim.fn.getcwd(), host = remembered.host() }
  connection:initialize(hello, function(err, info)
    M.info = info
    if err and current == connection then
      M.stop()
    end
  end)
  -- This covers any session that a caller has subscribed to.
  connection:request('session/subscribe', nil, ignore)
  if M.active then
    switch_back(connection)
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

---Keeps up with a call that succeeded. Its caller hears of it afterwards, so what it is told survives a restart.
---@param connection threadkeep.Connection
---@param method string
---@param params table
---@param result any
---@param on_done fun()
local function follow(connection, method, params, result, on_done)
  remembered.follow(method, params, result)
  if method == 'session/switch' and params.dryRun ~= true then
    set_active(result)
    emit('ThreadkeepSwitched', result)
  elseif remembered.is_affected_by(method, params) then
    return refresh_active(connection, on_done)
  end
  on_done()
end

---Calls any method of the protocol. JSON's null is `vim.NIL`, or in Neovim 0.11's results nil.
---@param method threadkeep.Method
---@param params table?
---@param callback threadkeep.Callback
---@param on_progress threadkeep.OnProgress? Only for methods that take a `workDoneToken`.
---@return fun() cancel
function M.request(method, params, callback, on_progress)
  local own = retry.with_ids(method, params or {})
  if method == 'host/update' and type(own.host) == 'table' then
    own.host = config.confirming(own.host)
  end
  local connection, problem = connect()
  local refusal = message.refusal(own)
  if refusal or not connection then
    vim.schedule(function()
      callback(refusal or { message = tostring(problem), data = { kind = 'sidecarFailed' } })
    end)
    return ignore
  end

  local sends_left, cancel = retry.allowed_sends(method, own), ignore
  local finish = remembered.begin(method, own)
  ---@param to threadkeep.Connection
  ---@param lost threadkeep.Error? How the try before ended.
  local function send(to, lost)
    sends_left = sends_left - 1
    cancel = to:request(method, own, function(err, result)
      if not err then
        return follow(to, method, own, result, function()
          finish()
          callback(nil, result)
        end)
      end
      local successor = err.data.kind == 'outcomeUnknown' and sends_left > 0 and not to.closed and connect()
      if successor then
        return send(successor, err)
      end
      finish()
      if lost and retry.is_overtaken(method, own, err) then
        M.request('session/get', { sessionId = own.sessionId }, function(get_error, found)
          callback(get_error, found and { head = found.session.head })
        end)
      else
        -- A successor that could not be initialized says nothing about the try before.
        callback(to.closed and lost or err)
      end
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
  remembered.forget_host()
end

vim.api.nvim_create_autocmd('VimLeavePre', {
  group = vim.api.nvim_create_augroup('threadkeep.sidecar', {}),
  callback = M.stop,
})

return M
