-- Switching, with the dialogue that it may need.

local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

---@param problems threadkeep.FieldProblem[]
---@param on_consent fun(fields: string[])
local function ask_consent(problems, on_consent)
  local prompt = 'This session was imported. ' .. table.concat(vim.tbl_map(text.problem, problems), '; ')
  -- Most pickers preselect the first item, so that one is harmless.
  vim.ui.select({ 'Cancel', 'Accept and switch' }, { prompt = prompt, kind = 'threadkeep.consent' }, function(_, index)
    if index == 2 then
      on_consent(vim.tbl_map(function(problem)
        return problem.field
      end, problems))
    end
  end)
end

---@param result threadkeep.SwitchResult
local function announce(result)
  ui.notify('Switched to ' .. text.title(result.session))
  for _, warning in ipairs(result.warnings) do
    ui.notify(text.line(warning.message), vim.log.levels.WARN)
  end
end

---Makes a session active. Shows problems and warnings, and asks for consent where it is needed.
---@param session_id string
---@param overrides threadkeep.Overrides?
return function(session_id, overrides)
  local params = { sessionId = session_id, overrides = overrides and next(overrides) and overrides }
  local function attempt(found)
    sidecar.request('session/switch', params, function(err, result)
      if not err then
        announce(result)
      elseif err.data.kind == 'consentRequired' then
        ask_consent(vim.tbl_get(err.data, 'problems'), function(fields)
          -- Consent is for the values that were shown, not for ones that arrive while the user thinks.
          params.accept, params.expectedHead = fields, found.session.head
          sidecar.request('session/switch', params, ui.or_report(announce))
        end)
      else
        local repair = ('\nRepair it with :Threadkeep switch %s FIELD=VALUE'):format(session_id)
        ui.notify(text.error(err) .. (err.data.kind == 'invalidConfig' and repair or ''), vim.log.levels.ERROR)
      end
    end)
  end
  sidecar.request('session/get', { sessionId = session_id }, ui.or_report(attempt))
end
