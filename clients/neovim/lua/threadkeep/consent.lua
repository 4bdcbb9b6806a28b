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

---@param settings string
local function show(settings)
  local buffer = ui.text_buffer()
  ui.fill(buffer, { text.line(settings) })
  vim.wo[vim.api.nvim_open_win(buffer, true, { split = 'below' })].wrap = true
end

---@param session threadkeep.Session
---@param problems threadkeep.FieldProblem[]
---@param verb string What happens after consent.
---@param on_consent fun(fields: string[])
return function(session, problems, verb, on_consent)
  local meanings = table.concat(vim.tbl_map(explain, problems), ' ')
  local prompt = ('%s needs your consent. %s'):format(text.title(session), meanings)
  local long = vim.iter(problems):find(has_long_settings)
  -- Most pickers preselect the first item, so that one is harmless.
  local choices = { 'Cancel', 'Accept and ' .. verb, long and 'Cancel and read the settings' }
  vim.ui.select(choices, { prompt = prompt, kind = 'threadkeep.consent' }, function(_, index)
    if index == 2 then
      on_consent(vim.tbl_map(function(problem)
        return problem.field
      end, problems))
    elseif index == 3 then
      show(long.value)
    end
  end)
end
