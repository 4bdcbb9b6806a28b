-- Finds sessions by their words or by a file, and opens the chosen one at its hit.

local config = require('threadkeep.config')
local sidecar = require('threadkeep.sidecar')
local text = require('threadkeep.text')
local transcript = require('threadkeep.transcript')
local ui = require('threadkeep.ui')

local MOST_HITS = 200

local M = {}

---@param hit threadkeep.Hit
---@return string?
local function matched_word(hit)
  local range = hit.matches[1]
  return range and vim.fn.strcharpart(hit.snippet, range.start, range['end'] - range.start)
end

---@param hit threadkeep.Hit
---@param what string
---@return threadkeep.Choice
local function hit_choice(hit, what)
  local subagent = type(hit.parentSessionId) == 'string' and 'subagent'
  return {
    label = text.row({ text.short_title(hit), subagent, hit.agent, text.day(hit.at), what }),
    act = function()
      transcript.open(hit.sessionId, hit.entryId, matched_word(hit))
    end,
  }
end

---@param session threadkeep.Session
---@return threadkeep.Choice
local function title_choice(session)
  local agent = type(session.origin) == 'table' and session.origin.format
  return {
    label = text.row({ text.short_title(session), agent, text.day(session.updatedAt), 'in the title' }),
    act = function()
      transcript.open(session.sessionId)
    end,
  }
end

---@param titled threadkeep.Session[] The sessions whose title has the query. Those without a hit come first.
---@param hits threadkeep.Hit[] An entry may be among them twice.
local function offer_matches(titled, hits)
  local choices, entries_seen = {}, {}
  for _, hit in ipairs(hits) do
    local seen = entries_seen[hit.sessionId] or {}
    if not seen[hit.entryId] then
      table.insert(choices, hit_choice(hit, ('%s: %s'):format(hit.role, hit.snippet)))
    end
    seen[hit.entryId], entries_seen[hit.sessionId] = true, seen
  end
  for session in vim.iter(titled):rev() do
    if not entries_seen[session.sessionId] then
      table.insert(choices, 1, title_choice(session))
    end
  end
  ui.offer('Best matches', 'threadkeep.hit', choices)
end

---@param query string Its last word may be unfinished.
---@param session_id string? Searches only this session.
function M.words(query, session_id)
  local function search(words, on_hits)
    local function unwrap(result)
      on_hits(result.hits)
    end
    local params = { query = words, match = 'best', sessionId = session_id, limit = MOST_HITS }
    sidecar.request('session/search', params, ui.or_report(unwrap))
  end
  local function add_titles(hits)
    if session_id then
      return offer_matches({}, hits)
    end
    local function offer(list)
      offer_matches(list.sessions, hits)
    end
    sidecar.request('session/list', { title = query, shelves = { 'active', 'archived' } }, ui.or_report(offer))
  end
  -- A prefix matches no other form of its word and is no date, so the query as typed goes first.
  search(query, function(hits)
    if query:find('[%p%s]$') then
      return add_titles(hits)
    end
    search(query .. '*', function(more)
      add_titles(vim.list_extend(hits, more))
    end)
  end)
end

---One row for each session, which opens at its latest change of the file, or else at its latest read.
---@param prompt string
---@param hits threadkeep.Hit[]
local function offer_sessions(prompt, hits)
  local choices, seen = {}, {}
  for _, hit in ipairs(hits) do
    if not seen[hit.sessionId] then
      seen[hit.sessionId] = true
      table.insert(choices, hit_choice(hit, text.row({ text.folder(hit.cwd), hit.relation })))
    end
  end
  ui.offer(prompt, 'threadkeep.hit', choices)
end

---@param path string? By default, the current buffer's file.
function M.file(path)
  if not path and (vim.bo.buftype ~= '' or vim.api.nvim_buf_get_name(0) == '') then
    return ui.notify('This buffer has no file. Use :Threadkeep file PATH', vim.log.levels.ERROR)
  end
  local absolute = config.absolute(path or vim.api.nvim_buf_get_name(0))
  local relative = vim.fs.relpath(vim.fs.root(absolute, '.git') or vim.fn.getcwd(), absolute)
  local prompt = 'Sessions that changed ' .. text.line(relative or absolute)
  local function search(file, on_result)
    sidecar.collect('session/search', { file = file, limit = MOST_HITS }, ui.or_report(on_result))
  end
  search(absolute, function(here)
    if #here.hits > 0 or not relative then
      return offer_sessions(prompt, here.hits)
    end
    -- The work may have been done in another checkout, or on another machine.
    search(relative, function(anywhere)
      offer_sessions(prompt .. (#anywhere.hits > 0 and ' in other folders' or ''), anywhere.hits)
    end)
  end)
end

return M
