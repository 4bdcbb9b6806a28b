-- A call that restores a session's config, with the dialogue that it may need.

local ask_consent = require('threadkeep.consent')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

---Shows problems, and asks for consent where it is needed.
---@param verb 'switch'|'resume' The subcommand, which also names the method.
---@param params table
---@param on_result fun(result: any)
return function(verb, params, on_result)
  local method = verb == 'switch' and 'session/switch' or 'session/resume'
  local function attempt(found)
    sidecar.request(method, params, function(err, result)
      if not err then
        on_result(result)
      elseif err.data.kind == 'consentRequired' then
        ask_consent(found.session, err.data.problems, verb, function(fields)
          -- Consent is for the values that were shown, not for ones that arrive while the user thinks.
          params.accept, params.expectedHead = fields, found.session.head
          sidecar.request(method, params, ui.or_report(on_result))
        end)
      else
        local repair = ('\nRepair it with :Threadkeep %s %s FIELD=VALUE'):format(verb, params.sessionId)
        ui.notify(text.error(err) .. (err.data.kind == 'invalidConfig' and repair or ''), vim.log.levels.ERROR)
      end
    end)
  end
  sidecar.request('session/get', { sessionId = params.sessionId }, ui.or_report(attempt))
end
