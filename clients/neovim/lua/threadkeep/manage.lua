-- Renaming, forking and deleting sessions, and bringing them back from the trash.

local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local transcript = require('threadkeep.transcript')
local ui = require('threadkeep.ui')

local M = {}

---@type string[] The sessions that were deleted here, the latest last.
local deleted = {}

---@param method threadkeep.Method One whose result has a `session`.
---@param params table
---@param on_done fun(session: threadkeep.Session)
local function call(method, params, on_done)
  local function unwrap(result)
    on_done(result.session)
  end
  sidecar.request(method, params, ui.or_report(unwrap))
end

---@param session_id string
---@param title string? Without it, the user is asked. An empty one brings back the automatic title.
function M.rename(session_id, title)
  if title then
    return call('session/patch', { sessionId = session_id, title = title ~= '' and title or vim.NIL }, function(session)
      ui.notify('Renamed to ' .. text.title(session))
    end)
  end
  call('session/get', { sessionId = session_id }, function(session)
    vim.ui.input({ prompt = 'Title: ', default = text.line(session.displayTitle) }, function(answer)
      if answer then
        M.rename(session_id, answer)
      end
    end)
  end)
end

---@param session_id string
function M.fork(session_id)
  call('session/get', { sessionId = session_id }, function(original)
    call('session/fork', { sessionId = session_id, title = 'Fork of ' .. text.title(original) }, function(fork)
      transcript.open(fork.sessionId)
    end)
  end)
end

---@param session_id string
function M.delete(session_id)
  call('session/delete', { sessionId = session_id }, function(session)
    table.insert(deleted, session_id)
    ui.notify(('Moved %s to the trash. :Threadkeep undo brings it back.'):format(text.title(session)))
  end)
end

---@param session_id string
local function undelete(session_id)
  call('session/undelete', { sessionId = session_id }, function(session)
    ui.notify('Brought back ' .. text.title(session))
  end)
end

function M.undo_delete()
  if #deleted == 0 then
    return ui.notify('There is no delete to undo. :Threadkeep trash has the earlier ones.')
  end
  undelete(table.remove(deleted))
end

---@param session_id string
function M.open_trashed(session_id)
  local function bring_back()
    undelete(session_id)
  end
  local function read()
    transcript.open(session_id)
  end
  local choices = { { label = 'Bring it back', act = bring_back }, { label = 'Read it', act = read } }
  ui.offer('This session', 'threadkeep.trash', choices)
end

return M
