-- Switching to a session.

local restore = require('threadkeep.restore')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

---@param result threadkeep.SwitchResult
local function announce(result)
  ui.notify('Switched to ' .. text.title(result.session))
  ui.show_warnings(result)
end

---Makes a session active. Shows problems and warnings, and asks for consent where it is needed.
---@param session_id string
---@param overrides threadkeep.Overrides?
return function(session_id, overrides)
  restore('switch', { sessionId = session_id, overrides = next(overrides or {}) and overrides or nil }, announce)
end
