-- The :Threadkeep command.

local config = require('threadkeep.config')
local find = require('threadkeep.find')
local manage = require('threadkeep.manage')
local protocol = require('threadkeep.protocol')
local resume = require('threadkeep.resume')
local sessions = require('threadkeep.sessions')
local sidecar = require('threadkeep.sidecar')
local switch = require('threadkeep.switch')
local transcript = require('threadkeep.transcript')
local transfer = require('threadkeep.transfer')
local ui = require('threadkeep.ui')

local M = {}

---@class threadkeep.Subcommand
---@field keys? string[] The names that it takes as `name=value`. All other words make up its argument.
---@field needs? string What its argument is, if that is required.
---@field takes_path? boolean
---@field run fun(argument: string?, named: table<string, string>, bang: boolean)

---@type table<string, threadkeep.Subcommand>
local subcommands = {}

local CONFIG_KEYS = { 'provider', 'model', 'approval', 'sandbox', 'baseUrl', 'maxSteps' }

-- What completion offers after `name=`.
local VALUES = {
  approval = protocol.approvals,
  format = protocol.formats,
  redact = { 'true', 'false' },
  sandbox = protocol.sandboxes,
}

---@param named table<string, string>
---@return threadkeep.Overrides?
local function overrides_in(named)
  local overrides = {}
  for _, key in ipairs(CONFIG_KEYS) do
    overrides[key] = key == 'maxSteps' and tonumber(named[key]) or named[key]
  end
  return next(overrides) and overrides
end

---@param named table<string, string>
---@return string? session_id The named session, or else the viewed one, or else the active one.
local function at_hand(named)
  return named.session or vim.b.threadkeep_session or sidecar.active_id()
end

subcommands.switch = {
  keys = { 'cwd', unpack(CONFIG_KEYS) },
  run = function(session_id, named)
    sessions.choose(session_id, { cwd = named.cwd }, function(chosen)
      switch(chosen, overrides_in(named))
    end)
  end,
}

subcommands.resume = {
  keys = { 'agent', 'cwd', unpack(CONFIG_KEYS) },
  run = function(session_id, named)
    local cwd = named.cwd and config.absolute(named.cwd)
    sessions.choose(session_id or vim.b.threadkeep_session, {}, function(chosen)
      resume({ sessionId = chosen, agent = named.agent, cwd = cwd, overrides = overrides_in(named) })
    end)
  end,
}

subcommands.last = {
  run = function()
    local function switch_back(active)
      local last = type(active.sessionId) == 'string' and active.sessionId or sidecar.info.lastSessionId
      if type(last) ~= 'string' then
        return ui.notify('No session has been active in this folder.')
      end
      switch(last)
    end
    sidecar.request('session/active', nil, ui.or_report(switch_back))
  end,
}

subcommands.create = {
  keys = { 'persona' },
  run = function(title, named)
    local function create(session_config)
      local params = { title = title, persona = named.persona, cwd = vim.fn.getcwd(), config = session_config }
      local function activate(result)
        switch(result.session.sessionId)
      end
      sidecar.request('session/create', params, ui.or_report(activate))
    end
    if config.options.config then
      return create(config.options.config)
    end
    vim.ui.input({ prompt = 'provider/model: ' }, function(answer)
      if answer then
        local provider, model = answer:match('^([^/]*)/?(.*)$')
        create({ provider = provider, model = model, approval = 'interactive' })
      end
    end)
  end,
}

subcommands.view = {
  keys = { 'cwd' },
  run = function(session_id, named)
    sessions.choose(session_id, { cwd = named.cwd }, transcript.open)
  end,
}

subcommands.search = {
  needs = 'some words',
  run = function(query, _, bang)
    if not bang then
      return find.words(tostring(query))
    end
    sessions.choose(vim.b.threadkeep_session, {}, function(chosen)
      find.words(tostring(query), chosen)
    end)
  end,
}

subcommands.file = { takes_path = true, run = find.file }

subcommands.rename = {
  keys = { 'session' },
  run = function(title, named)
    sessions.choose(at_hand(named), {}, function(chosen)
      manage.rename(chosen, title)
    end)
  end,
}

subcommands.fork = {
  run = function(session_id)
    sessions.choose(session_id or vim.b.threadkeep_session, {}, manage.fork)
  end,
}

subcommands.delete = {
  run = function(session_id)
    sessions.choose(session_id or vim.b.threadkeep_session, {}, manage.delete)
  end,
}

subcommands.undo = { run = manage.undo_delete }

subcommands.trash = {
  run = function(session_id)
    sessions.choose(session_id, { shelves = { 'trashed' } }, manage.open_trashed)
  end,
}

subcommands.export = {
  keys = { 'format', 'redact', 'session' },
  needs = 'a path',
  takes_path = true,
  run = function(path, named, bang)
    -- Any other spelling goes to the sidecar to be refused, so that a typo cannot leave secrets in.
    local redact = vim.F.if_nil(({ ['true'] = true, ['false'] = false })[named.redact], named.redact)
    sessions.choose(at_hand(named), {}, function(chosen)
      transfer.export({ sessionId = chosen, path = path, format = named.format, redact = redact, overwrite = bang })
    end)
  end,
}

subcommands.import = {
  keys = { 'format' },
  takes_path = true,
  run = function(path, named)
    transfer.import(path, named.format)
  end,
}

subcommands.cancel = { run = transfer.cancel }

---@return string[]
local function names()
  return vim.fn.sort(vim.tbl_keys(subcommands))
end

---@param words string[]
---@param bang boolean
function M.run(words, bang)
  local name = words[1] or 'switch'
  local subcommand = subcommands[name]
  if not subcommand then
    return ui.notify(
      ('Unknown command %s. Use one of: %s'):format(name, table.concat(names(), ', ')),
      vim.log.levels.ERROR
    )
  end
  local rest, named = {}, {}
  for _, word in ipairs(vim.list_slice(words, 2)) do
    local key, value = word:match('^(%a+)=(.*)$')
    if vim.list_contains(subcommand.keys or {}, key) then
      named[key] = value
    elseif key and subcommand.takes_path then
      local message = '%s has no option %s. If that is a path, start it with ./'
      return ui.notify(message:format(name, key), vim.log.levels.ERROR)
    else
      table.insert(rest, word)
    end
  end
  if subcommand.needs and #rest == 0 then
    return ui.notify(('%s needs %s.'):format(name, subcommand.needs), vim.log.levels.ERROR)
  end
  subcommand.run(rest[1] and table.concat(rest, ' '), named, bang)
end

---@param lead string The word that is being typed.
---@param line string
---@return string[]
function M.complete(lead, line)
  local subcommand = subcommands[line:match('^%s*%S+%s+(%S+)%s')]
  local candidates = subcommand and {} or names()
  for _, key in ipairs(subcommand and subcommand.keys or {}) do
    for _, value in ipairs(vim.startswith(lead, key .. '=') and VALUES[key] or { '' }) do
      table.insert(candidates, key .. '=' .. value)
    end
  end
  candidates = vim.tbl_filter(function(candidate)
    return vim.startswith(candidate, lead)
  end, candidates)
  if subcommand and subcommand.takes_path then
    for _, path in ipairs(vim.fn.getcompletion(lead, 'file')) do
      table.insert(candidates, vim.fn.escape(path, ' \\'))
    end
  end
  return candidates
end

return M
