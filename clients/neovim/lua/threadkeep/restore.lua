-- A call that restores a session's config, with the dialogue that it may need.

local ask_consent = require('threadkeep.consent')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

---A config that is looser than this user allows is not wrong, so its repair must not rewrite it for everybody.
---@param method threadkeep.Method
---@param params table Gets `save = false` if it repairs such a config.
---@param on_done fun()
local function spare_looser_config(method, params, on_done)
  if not params.overrides or params.save ~= nil then
    return on_done()
  end
  local unrepaired = vim.tbl_extend('force', params, { overrides = vim.NIL, dryRun = true })
  sidecar.request(method, unrepaired, function(err)
    local is_looser = vim.iter(err and err.data.problems or {}):any(function(problem)
      return problem.code == 'aboveMaximum'
    end)
    if is_looser then
      params.save = false
      ui.notify('The session allows more than you do, so it keeps its config. Your changes apply here only.')
    end
    on_done()
  end)
end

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
  spare_looser_config(method, params, function()
    sidecar.request('session/get', { sessionId = params.sessionId }, ui.or_report(attempt))
  end)
end
