-- JSON-RPC with one sidecar process. Every call gets exactly one answer, even if the process dies.

local mark_empty_objects = require('threadkeep.empty_objects')
local protocol = require('threadkeep.protocol')

---@class threadkeep.ErrorDetails.client The failures that the plugin finds itself.
---@field kind 'sidecarFailed'|'outcomeUnknown'

---@class threadkeep.Error
---@field message string
---@field code? integer
---@field data threadkeep.ErrorDetails|threadkeep.ErrorDetails.client

---@alias threadkeep.Callback fun(err: threadkeep.Error?, result: any)
---@alias threadkeep.OnProgress fun(step: { kind: 'begin'|'report'|'end', percentage: integer? })

---@class threadkeep.Connection
---@field ended boolean
---@field closed boolean Whether it was told to end.
---@field package binary string
---@field package held? fun()[] The writes that wait for the answer to `initialize`.
---@field package rpc vim.lsp.rpc.PublicClient
---@field package calls table<integer, { callback: threadkeep.Callback, on_progress: threadkeep.OnProgress? }>
---@field package count integer
local Connection = {}
Connection.__index = Connection

---@param command string[]
---@param on_changes fun(changes: threadkeep.Changes)
---@param on_exit fun()
---@return threadkeep.Connection
function Connection.spawn(command, on_changes, on_exit)
  local self = setmetatable({ ended = false, closed = false, binary = command[1], calls = {}, count = 0 }, Connection)
  self.rpc = vim.lsp.rpc.start(command, {
    notification = function(method, params)
      if method == 'session/changed' then
        on_changes(params)
      elseif method == '$/progress' then
        local call = self.calls[params.token]
        if call and call.on_progress then
          call.on_progress(params.value)
        end
      end
    end,
    server_request = function()
      return nil, vim.lsp.rpc.rpc_response_error(vim.lsp.protocol.ErrorCodes.MethodNotFound)
    end,
    -- After a message that cannot be read, some call would wait for ever.
    on_error = function()
      self.rpc.terminate()
    end,
    on_exit = vim.schedule_wrap(function()
      self.ended = true
      on_exit()
      self:fail_all({
        message = 'The sidecar ended before it answered, so the call may or may not have taken effect.',
        data = { kind = 'outcomeUnknown' },
      })
    end),
  })
  return self
end

---@private
---@param key integer
---@param err threadkeep.Error?
---@param result any
function Connection:answer(key, err, result)
  local call = self.calls[key]
  self.calls[key] = nil
  if call then
    call.callback(err, result)
  end
end

---@package
---@param err threadkeep.Error
function Connection:fail_all(err)
  for _, call in vim.spairs(self.calls) do
    -- Each is scheduled by itself, so that one that throws does not cost the others their answer.
    vim.schedule(function()
      call.callback(err)
    end)
  end
  self.calls = {}
end

---@private
---@param write fun()
function Connection:when_ready(write)
  if self.held then
    table.insert(self.held, write)
  else
    write()
  end
end

---Later calls are held back until it succeeds, so that none reaches a sidecar of another protocol.
---@param hello table
---@param callback fun(err: threadkeep.Error?, info: threadkeep.InitializeResult?)
function Connection:initialize(hello, callback)
  local held = {}
  self:request('initialize', hello, function(err, info)
    self.held = nil
    if info and info.protocolVersion ~= protocol.version then
      local versions = '%s speaks protocol %s, and this plugin %d. Update the older one.'
      err = {
        message = versions:format(self.binary, info.protocolVersion, protocol.version),
        data = { kind = 'sidecarFailed' },
      }
    end
    if err then
      self:fail_all(err)
      return callback(err)
    end
    for _, write in ipairs(held) do
      write()
    end
    callback(nil, info)
  end)
  self.held = held
end

---@param method string
---@param params table?
---@param callback threadkeep.Callback
---@param on_progress threadkeep.OnProgress?
---@return fun() cancel
function Connection:request(method, params, callback, on_progress)
  self.count = self.count + 1
  local key = self.count
  params = vim.tbl_extend('force', vim.empty_dict(), params or {}, { workDoneToken = on_progress and key })
  mark_empty_objects(method, params)
  self.calls[key] = { callback = callback, on_progress = on_progress }
  local id
  self:when_ready(function()
    local _, sent_as = self.rpc.request(method --[[@as any]], params, function(err, result)
      self:answer(key, err --[[@as threadkeep.Error?]], result)
    end, function()
      -- vim.lsp.rpc drops the callback of a cancelled call. Any other has been answered by the time this runs.
      vim.schedule(function()
        self:answer(key, { message = 'The call was cancelled.', data = { kind = 'cancelled' } })
      end)
    end)
    id = sent_as
  end)
  return function()
    self:when_ready(function()
      if self.calls[key] then
        self.rpc.notify('$/cancelRequest', { id = id })
      end
    end)
  end
end

---Lets the sidecar finish what it was sent. One that is still busy after two seconds is told to drop the rest.
function Connection:close()
  self.closed = true
  self:request('shutdown', nil, function() end)
  self:when_ready(function()
    self.rpc.notify('exit')
  end)
  local function ended()
    return self.ended
  end
  if not vim.wait(2000, ended, 10) then
    self.rpc.terminate()
  end
end

return Connection
