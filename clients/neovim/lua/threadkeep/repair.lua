-- Says in plain words why a session cannot be used as it is, and offers values that mend that.

local config = require('threadkeep.config')
local protocol = require('threadkeep.protocol')
local remembered = require('threadkeep.remembered')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local NAMES = {
  provider = 'provider',
  model = 'model',
  approval = 'approval mode',
  sandbox = 'sandbox',
  baseUrl = 'endpoint',
  maxSteps = 'step limit',
  settings = 'settings',
  cwd = 'folder',
}

local MEANINGS = {
  approval = { interactive = 'ask before acting', auto = 'act without asking, within limits', yolo = 'never ask' },
  sandbox = { readOnly = 'change no files', workspaceWrite = "change the project's files", fullAccess = 'no limits' },
}

---@param levels string[] From the strictest.
---@param most any
---@return string[]
local function up_to(levels, most)
  local index = vim.fn.index(levels, most or vim.NIL)
  return vim.list_slice(levels, 1, index >= 0 and index + 1 or #levels)
end

---The providers, or one provider's models: those that the host has declared, or else those of recent sessions.
---@param field 'provider'|'model'
---@param provider any
---@param on_values fun(values: string[])
local function known_values(field, provider, on_values)
  local values = {}
  local function add(value)
    if type(value) == 'string' and vim.trim(value) ~= '' and not vim.list_contains(values, value) then
      table.insert(values, value)
    end
  end
  local declared = remembered.host().providers
  for _, offered in ipairs(type(declared) == 'table' and declared or {}) do
    if field == 'provider' then
      add(offered.id)
    elseif offered.id == provider and type(offered.models) == 'table' then
      vim.tbl_map(add, offered.models --[[@as table]])
    end
  end
  if #values > 0 then
    return on_values(values)
  end
  local function add_recent(list)
    for _, session in ipairs(list.sessions) do
      add(type(session.config) == 'table' and session.config[field])
    end
    on_values(values)
  end
  local filter = { provider = field == 'model' and type(provider) == 'string' and provider or nil }
  sidecar.request('session/list', filter, ui.or_report(add_recent))
end

---@param field string
---@param provider any
---@param on_values fun(values: any[])
local function candidates(field, provider, on_values)
  if field == 'provider' or field == 'model' then
    known_values(field, provider, on_values)
  elseif field == 'approval' then
    on_values(up_to(protocol.approvals, remembered.host().maxApproval))
  elseif field == 'sandbox' then
    on_values(up_to(protocol.sandboxes, remembered.host().maxSandbox))
  else
    on_values({ field == 'cwd' and vim.fn.getcwd() or vim.NIL })
  end
end

---@param session threadkeep.Session
---@param problem threadkeep.FieldProblem
---@return string
local function explain(session, problem)
  local title, name = text.title(session), NAMES[problem.field]
  if problem.code == 'missing' then
    return ('%s has no %s. Choose one'):format(title, name)
  elseif problem.code == 'folderMissing' then
    return ('The folder of %s is not on this machine. Choose one to work in'):format(title)
  elseif problem.code == 'aboveMaximum' then
    return ('The %s of %s is looser than your `host` option allows. Choose another'):format(name, title)
  end
  return ('The %s of %s cannot be used: %s. Choose another'):format(name, title, text.line(problem.message))
end

---Takes up the first problem. The next try of the call brings up the next one.
---@param session threadkeep.Session
---@param err threadkeep.Error
---@param overrides threadkeep.Overrides Those of the call that failed.
---@param on_value fun(field: string, value: any)
return function(session, err, overrides, on_value)
  local problem = vim.tbl_get(err, 'data', 'problems', 1)
  local field = problem and problem.field
  if not NAMES[field] then
    return ui.notify(ui.explain(err), vim.log.levels.ERROR)
  end
  local function type_in()
    vim.ui.input({ prompt = NAMES[field] .. ': ', completion = field == 'cwd' and 'dir' or nil }, function(answer)
      if answer and answer ~= '' then
        on_value(field, field == 'cwd' and config.absolute(answer) or answer)
      end
    end)
  end
  local stored = type(session.config) == 'table' and session.config or {}
  candidates(field, overrides.provider or stored.provider, function(values)
    local choices = { { label = 'Cancel', act = function() end } }
    for _, value in ipairs(values) do
      local label = value == vim.NIL and 'None' or text.row({ value, vim.tbl_get(MEANINGS, field, value) })
      local function use()
        on_value(field, value)
      end
      if value ~= stored[field] then
        table.insert(choices, { label = label, act = use })
      end
    end
    if vim.list_contains({ 'provider', 'model', 'baseUrl', 'cwd' }, field) then
      table.insert(choices, { label = 'Type one…', act = type_in })
    end
    ui.offer(explain(session, problem), 'threadkeep.repair', choices)
  end)
end
