-- Asks the user whether a session may have a config that they did not choose.

local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local SETTINGS_SHOWN = 200

-- What each field means for the user, with a value and without one.
local MEANINGS = {
  approval = { 'The agent may act without asking you (approval: %s).' },
  sandbox = { "The agent's commands may change files (sandbox: %s).", 'The agent has no sandbox.' },
  provider = { 'The conversation goes to another provider: %s.' },
  baseUrl = {
    'The conversation and your API key go to %s.',
    "Its own endpoint was removed, so the conversation goes to the provider's.",
  },
  settings = {
    'It has settings, which can allow tools and start programs: %s.',
    'Its settings were removed, with any limits that they set.',
  },
}

---@param problem threadkeep.FieldProblem
---@return boolean
local function has_long_settings(problem)
  return problem.field == 'settings' and vim.fn.strchars(text.line(problem.value)) > SETTINGS_SHOWN
end

---@param problem threadkeep.FieldProblem
---@return string
local function explain(problem)
  local with_value, without_value = unpack(MEANINGS[problem.field] or {})
  local meaning = type(problem.value) == 'string' and with_value or without_value
  local value = text.line(problem.value)
  if has_long_settings(problem) then
    value = vim.fn.strcharpart(value, 0, SETTINGS_SHOWN) .. '… (cut short)'
  end
  return meaning and meaning:format(value) or text.problem(problem) .. '.'
end

---@param session threadkeep.Session
---@param problems threadkeep.FieldProblem[]
---@param verb string What happens after consent.
---@param on { accept: fun(fields: string[]), override: fun(field: string, value: any) }
return function(session, problems, verb, on)
  local fields = vim.tbl_map(function(problem)
    return problem.field
  end, problems)
  -- Most pickers preselect the first item, so that one is harmless.
  local choices = {
    { label = 'Cancel', act = function() end },
    {
      label = 'Accept and ' .. verb,
      act = function()
        on.accept(fields)
      end,
    },
  }
  if vim.list_contains(fields, 'approval') then
    local function ask_first()
      on.override('approval', 'interactive')
    end
    table.insert(choices, { label = 'Make the agent ask first, and ' .. verb, act = ask_first })
  end
  local long = vim.iter(problems):find(has_long_settings)
  if long then
    local function read()
      ui.show_text(text.line(long.value))
    end
    table.insert(choices, { label = 'Cancel and read the settings', act = read })
  end
  local meanings = table.concat(vim.tbl_map(explain, problems), ' ')
  ui.offer(('%s needs your consent. %s'):format(text.title(session), meanings), 'threadkeep.consent', choices)
end
