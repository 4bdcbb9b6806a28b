-- Reads the stretch of a session's active branch that a transcript holds. Its cost does not grow with the session.

local sidecar = require('threadkeep.sidecar')

local PAGE_ENTRIES = 200
local MOST_ENTRIES = 2000

local M = {}

---@class threadkeep.Section An entry, as it is shown.
---@field id string
---@field lines string[]

---@class threadkeep.Stretch
---@field sections threadkeep.Section[]
---@field has_earlier boolean
---@field has_later boolean

---@class threadkeep.Source
---@field session_id string
---@field render fun(entry: threadkeep.Entry): string[]

---@alias threadkeep.OnStretch fun(err: threadkeep.Error?, stretch: threadkeep.Stretch?)

---@param source threadkeep.Source
---@param place table The params of `session/entries` that say where to read.
---@param callback threadkeep.OnStretch It gets an error.
---@param on_page fun(sections: threadkeep.Section[], page: threadkeep.EntriesResult)
local function read(source, place, callback, on_page)
  local params = vim.tbl_extend('keep', place, { sessionId = source.session_id, limit = PAGE_ENTRIES })
  sidecar.request('session/entries', params, function(err, page)
    if err then
      return callback(err)
    end
    local sections = {}
    for index, entry in ipairs(page.entries) do
      sections[index] = { id = entry.id, lines = source.render(entry) }
    end
    on_page(sections, page)
  end)
end

---@param cursor any
---@return boolean
local function leads_on(cursor)
  return type(cursor) == 'string'
end

---@param source threadkeep.Source
---@param place { around: string?, fromEnd: boolean?, limit: integer? } If it is empty, the first page.
---@param callback threadkeep.OnStretch
function M.at(source, place, callback)
  read(source, place, callback, function(sections, page)
    -- From the end, `nextCursor` goes backwards.
    local has_earlier = leads_on(page[place.fromEnd and 'nextCursor' or 'previousCursor'])
    local has_later = not place.fromEnd and leads_on(page.nextCursor)
    callback(nil, { sections = sections, has_earlier = has_earlier, has_later = has_later })
  end)
end

---Adds a page at the end, and drops from the start what is then too much.
---@param source threadkeep.Source
---@param stretch threadkeep.Stretch
---@param callback threadkeep.OnStretch
---@param limit integer? How many entries, if not a page of them.
function M.with_later(source, stretch, callback, limit)
  read(source, { after = stretch.sections[#stretch.sections].id, limit = limit }, callback, function(later, page)
    local dropped = math.max(0, #stretch.sections + #later - MOST_ENTRIES)
    callback(nil, {
      sections = vim.list_extend(vim.list_slice(stretch.sections, dropped + 1), later),
      has_earlier = stretch.has_earlier or dropped > 0,
      has_later = leads_on(page.nextCursor),
    })
  end)
end

---Adds a page at the start, and drops from the end what is then too much.
---@param source threadkeep.Source
---@param stretch threadkeep.Stretch
---@param callback threadkeep.OnStretch
function M.with_earlier(source, stretch, callback)
  read(source, { around = stretch.sections[1].id, limit = 1 }, callback, function(_, first)
    read(source, { cursor = first.previousCursor }, callback, function(earlier, page)
      local kept = math.min(#stretch.sections, MOST_ENTRIES - #earlier)
      callback(nil, {
        sections = vim.list_extend(earlier, stretch.sections, 1, kept),
        has_earlier = leads_on(page.nextCursor),
        has_later = stretch.has_later or kept < #stretch.sections,
      })
    end)
  end)
end

---Reads the same stretch again, since any of its entries may have been revised, masked or rewound.
---@param source threadkeep.Source
---@param old threadkeep.Stretch
---@param callback threadkeep.OnStretch
function M.afresh(source, old, callback)
  local wanted = math.min(#old.sections + (old.has_later and 0 or PAGE_ENTRIES), MOST_ENTRIES)
  ---@type threadkeep.OnStretch
  local function go_on(err, stretch)
    if stretch and stretch.has_later and #stretch.sections < wanted then
      return M.with_later(source, stretch, go_on, wanted - #stretch.sections)
    end
    callback(err, stretch)
  end
  M.at(source, { around = old.has_earlier and old.sections[1].id or nil, limit = 1 }, go_on)
end

return M
