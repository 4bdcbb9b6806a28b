-- What a new sidecar has to be told, so that it gets the last one's host, session and config, and no other.

local config = require('threadkeep.config')
local protocol = require('threadkeep.protocol')

-- These can remove the active session without naming it, as a subagent goes with its parent.
local REMOVALS = { 'session/delete', 'session/prune', 'session/purge', 'source/delete' }
local CONFIG_RESTORES = { 'session/rewind', 'checkpoint/restore', 'session/resume' }

local M = {}

---@type threadkeep.Host? The one from the latest `host/update`.
local host

---@type { sessionId: string, requireBindings: string[]?, exclusive: boolean }?
local terms

---@type threadkeep.Config|{} It is empty if the active session has none.
local active_config = {}

---@type table<table, string> The params and the method of each call whose effect is not known yet.
local under_way = {}

---@param method string
---@param params table
---@return boolean
local function reconfigures(method, params)
  if not terms or params.sessionId ~= terms.sessionId or params.dryRun == true then
    return false
  elseif method == 'session/patch' then
    return params.config ~= nil
  elseif method == 'session/append' then
    return type(params.patch) == 'table' and params.patch.config ~= nil
  end
  return vim.list_contains(CONFIG_RESTORES, method)
end

---@return threadkeep.Host
function M.host()
  return host or config.confirming(config.options.host)
end

---Notes a call that is about to be sent.
---@param method string
---@param params table
---@return fun() finish To be called once its effect has been followed, or cannot be.
function M.begin(method, params)
  under_way[params] = method
  return function()
    under_way[params] = nil
  end
end

---Takes note of a call that succeeded. Results are copied, because the caller may change them.
---@param method string
---@param params table
---@param result any
function M.follow(method, params, result)
  if method == 'host/update' then
    host = params.host
  elseif method == 'session/switch' and params.dryRun ~= true then
    -- A hold lasts until another session becomes active.
    local is_held = terms ~= nil and terms.sessionId == params.sessionId and terms.exclusive
    local exclusive = is_held or params.exclusive == true
    terms = { sessionId = params.sessionId, requireBindings = params.requireBindings, exclusive = exclusive }
    active_config = vim.deepcopy(result.config)
  elseif method == 'session/active' then
    active_config = type(result.config) == 'table' and vim.deepcopy(result.config) or {}
  end
end

---Whether only `session/active` can tell what the call has done to the active session.
---@param method string
---@param params table
---@return boolean
function M.is_affected_by(method, params)
  return terms ~= nil and (vim.list_contains(REMOVALS, method) or reconfigures(method, params))
end

---A switch that overrides every field, and so takes nothing from what others have stored since.
---There is none while the config is being changed: the old one may allow what the caller has just forbidden.
---@return table? params
function M.switch_back()
  for params, method in pairs(under_way) do
    if reconfigures(method, params) then
      return nil
    end
  end
  local overrides = {}
  for _, field in ipairs(protocol.config_fields) do
    overrides[field] = vim.F.if_nil(active_config[field], vim.NIL)
  end
  -- A host may want consent to a config without a sandbox, and this one was in use already.
  local own = { overrides = overrides, save = false, accept = { 'sandbox' } }
  return terms and vim.tbl_extend('error', terms, own)
end

function M.forget_session()
  terms = nil
end

function M.forget_host()
  host = nil
end

return M
