-- A call that restores a session's config, with the dialogue that it may need.

local ask_consent = require('threadkeep.consent')
local repair = require('threadkeep.repair')
local sidecar = require('threadkeep.sidecar')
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

---Asks for consent or for a repair where one is needed, and then tries again.
---@param verb 'switch'|'resume' The subcommand, which also names the method.
---@param params table
---@param on_result fun(result: any)
local function restore(verb, params, on_result)
  local method = verb == 'switch' and 'session/switch' or 'session/resume'

  local function override(field, value)
    local change = field == 'cwd' and { cwd = value }
      or { overrides = vim.tbl_extend('force', params.overrides or {}, { [field] = value }) }
    restore(verb, vim.tbl_extend('force', params, change), on_result)
  end

  ---@param on_found fun(session: threadkeep.Session)
  local function get_session(on_found)
    local function unwrap(found)
      on_found(found.session)
    end
    sidecar.request('session/get', { sessionId = params.sessionId }, ui.or_report(unwrap))
  end

  ---@param session threadkeep.Session As it was before the call.
  local function attempt(session)
    -- Consent is for the values that were shown, not for ones that arrive while the user thinks.
    local function accept(fields)
      local accepted = vim.tbl_extend('force', params, { accept = fields, expectedHead = session.head })
      sidecar.request(method, accepted, ui.or_report(on_result))
    end
    sidecar.request(method, params, function(err, result)
      if not err then
        return on_result(result)
      elseif err.data.kind ~= 'consentRequired' then
        return repair(session, err, params.overrides or {}, override)
      end
      get_session(function(now)
        -- Even a refused resume takes in the agent's new turns, and those can change the config.
        if now.head ~= session.head then
          return attempt(now)
        end
        ask_consent(session, err.data.problems, verb, { accept = accept, override = override })
      end)
    end)
  end

  spare_looser_config(method, params, function()
    get_session(attempt)
  end)
end

return restore
