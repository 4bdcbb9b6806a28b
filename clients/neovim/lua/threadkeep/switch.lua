-- Switching to a session.

local restore = require('threadkeep.restore')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

---@param session_id string
---@param overrides threadkeep.Overrides?
---@param save boolean
local function switch(session_id, overrides, save)
  restore('switch', { sessionId = session_id, overrides = overrides, save = save }, function(result)
    local note = save and '' or '. Your changes apply here only, and the session keeps its own config.'
    ui.notify('Switched to ' .. text.title(result.session) .. note)
    ui.show_warnings(result)
  end)
end

---@param problem threadkeep.FieldProblem
---@return boolean
local function is_above_maximum(problem)
  return problem.code == 'aboveMaximum'
end

---Makes a session active. Shows problems and warnings, and asks for consent where it is needed.
---@param session_id string
---@param overrides threadkeep.Overrides?
return function(session_id, overrides)
  if not overrides or not next(overrides) then
    return switch(session_id, nil, true)
  end
  -- A config that is looser than this user allows is not wrong, so its repair must not rewrite it for everybody.
  sidecar.request('session/switch', { sessionId = session_id, dryRun = true }, function(err)
    local problems = err and err.data.problems or {}
    switch(session_id, overrides, not vim.iter(problems):any(is_above_maximum))
  end)
end
