-- Finds out which session the user means: from the start of an id, or with a picker.

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local SHORTEST_ID = 8

local M = {}

---@param sessions threadkeep.Session[]
---@return table<string, string> For each id, a start that no other of these has.
local function short_ids(sessions)
  local ids, short = {}, {}
  for index, session in ipairs(sessions) do
    ids[index] = session.sessionId
  end
  table.sort(ids)
  for index, id in ipairs(ids) do
    local length = SHORTEST_ID
    local function is_shared(start)
      return vim.startswith(ids[index - 1] or '', start) or vim.startswith(ids[index + 1] or '', start)
    end
    while length < #id and is_shared(vim.fn.strcharpart(id, 0, length)) do
      length = length + 1
    end
    short[id] = vim.fn.strcharpart(id, 0, length)
  end
  return short
end

---@param prompt string
---@param sessions threadkeep.Session[]
---@param on_choice fun(session_id: string)
local function pick(prompt, sessions, on_choice)
  local short = short_ids(sessions)
  ---@param session threadkeep.Session
  local function label(session)
    return text.row({
      text.title(session),
      type(session.forkedFrom) == 'table' and 'fork',
      type(session.origin) == 'table' and session.origin.format,
      type(session.config) == 'table' and session.config.model,
      text.day(session.updatedAt),
      text.folder(session.cwd),
      short[session.sessionId],
    })
  end
  ui.pick(sessions, { prompt = prompt, kind = 'threadkeep.session', format_item = label }, function(session)
    on_choice(session.sessionId)
  end)
end

---@param filter table The params of `session/list`.
---@param on_list fun(sessions: threadkeep.Session[])
local function list(filter, on_list)
  local function unwrap(result)
    on_list(result.sessions)
  end
  sidecar.collect('session/list', vim.tbl_extend('force', filter, { limit = 1000 }), ui.or_report(unwrap))
end

---As on the command line, an agent's own id counts only if none of ours starts so.
---@param sessions threadkeep.Session[]
---@param start string
---@return threadkeep.Session[]
local function starting_with(sessions, start)
  local by_id, by_native_id = {}, {}
  for _, session in ipairs(sessions) do
    if vim.startswith(session.sessionId, start) then
      table.insert(by_id, session)
    elseif type(session.origin) == 'table' and vim.startswith(session.origin.nativeId, start) then
      table.insert(by_native_id, session)
    end
  end
  return #by_id > 0 and by_id or by_native_id
end

---@param start string
---@param on_choice fun(session_id: string)
local function resolve(start, on_choice)
  sidecar.request('session/get', { sessionId = start }, function(err)
    if not err then
      return on_choice(start)
    elseif err.data.kind ~= 'notFound' then
      return ui.notify(ui.explain(err), vim.log.levels.ERROR)
    end
    list({ shelves = { 'active', 'archived', 'trashed' } }, function(sessions)
      local matches = starting_with(sessions, start)
      if #matches == 0 then
        ui.notify(("No session's id starts with %s."):format(start), vim.log.levels.ERROR)
      elseif #matches == 1 then
        on_choice(matches[1].sessionId)
      else
        pick('Several ids start with ' .. start, matches, on_choice)
      end
    end)
  end)
end

---@param id_start string? A session's id, or its start. Without it, the user picks, last used first.
---@param offered { cwd: string?, shelves: threadkeep.Shelf[]? } Narrows the picker.
---@param on_choice fun(session_id: string)
function M.choose(id_start, offered, on_choice)
  if id_start then
    return resolve(id_start, on_choice)
  end
  list({ cwd = offered.cwd and config.absolute(offered.cwd), shelves = offered.shelves }, function(sessions)
    if #sessions == 0 and next(offered) == nil then
      return ui.notify("There are no sessions yet. :Threadkeep import takes in your agents' sessions.")
    end
    pick('Sessions', sessions, on_choice)
  end)
end

return M
