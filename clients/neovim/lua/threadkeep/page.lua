-- Draws a stretch of a session into a buffer, and keeps each window on the text that it was showing.

local text = require('threadkeep.text')
local ui = require('threadkeep.ui')

local MARKS = vim.api.nvim_create_namespace('threadkeep.hit')

vim.api.nvim_set_hl(0, 'ThreadkeepHit', { link = 'Visual', default = true })

---@class threadkeep.Page
---@field buffer integer
---@field stretch threadkeep.Stretch
---@field package lines string[]
---@field package rows table<string, integer> The row of each entry's heading.
local Page = {}
Page.__index = Page

---@param buffer integer
---@return threadkeep.Page
function Page.new(buffer)
  local nothing = { sections = {}, has_earlier = false, has_later = false }
  return setmetatable({ buffer = buffer, stretch = nothing, lines = { '' }, rows = {} }, Page)
end

---@param row integer
---@return string? entry_id The entry that has this row. For the rows above all entries, it is the first.
function Page:entry_at(row)
  local found = self.stretch.sections[1]
  for _, section in ipairs(self.stretch.sections) do
    if self.rows[section.id] > row then
      break
    end
    found = section
  end
  return found and found.id
end

---Writes only the lines that differ, so that the user's marks and folds in the others stay.
---@private
---@param lines string[]
function Page:write(lines)
  local old, same_before, same_after = self.lines, 0, 0
  local shorter = math.min(#old, #lines)
  while same_before < shorter and old[same_before + 1] == lines[same_before + 1] do
    same_before = same_before + 1
  end
  while same_before + same_after < shorter and old[#old - same_after] == lines[#lines - same_after] do
    same_after = same_after + 1
  end
  local changed = vim.list_slice(lines, same_before + 1, #lines - same_after)
  vim.bo[self.buffer].modifiable = true
  vim.api.nvim_buf_set_lines(self.buffer, same_before, #old - same_after, false, changed)
  vim.bo[self.buffer].modifiable = false
  self.lines = lines
end

---@param session threadkeep.Session
---@param stretch threadkeep.Stretch
---@param mark threadkeep.Mark?
function Page:draw(session, stretch, mark)
  local lines = { '# ' .. text.title(session) .. (type(session.trashedAt) == 'string' and ' (in the trash)' or '') }
  local rows = {}
  vim.list_extend(lines, stretch.has_earlier and { '', '… earlier entries' } or {})
  for _, section in ipairs(stretch.sections) do
    rows[section.id] = #lines + 2
    vim.list_extend(lines, section.lines)
  end
  vim.list_extend(lines, stretch.has_later and { '', '… later entries' } or {})

  local places = {}
  for _, window in ipairs(vim.fn.win_findbuf(self.buffer)) do
    local place = vim.api.nvim_win_call(window, vim.fn.winsaveview)
    local entry_id = self:entry_at(place.lnum)
    local shift = rows[entry_id] and rows[entry_id] - self.rows[entry_id] or 0
    place.lnum, place.topline = math.max(1, place.lnum + shift), math.max(1, place.topline + shift)
    places[window] = place
  end
  self:write(lines)
  self.stretch, self.rows = stretch, rows
  for window, place in pairs(places) do
    vim.api.nvim_win_call(window, function()
      vim.fn.winrestview(place)
    end)
  end

  vim.api.nvim_buf_clear_namespace(self.buffer, MARKS, 0, -1)
  if mark and rows[mark.entry_id] then
    vim.api.nvim_buf_set_extmark(self.buffer, MARKS, rows[mark.entry_id] - 1, 0, { line_hl_group = 'ThreadkeepHit' })
    local row, column = self:find(mark)
    if row and column then
      local word = { end_col = column + #mark.word, hl_group = 'Search' }
      vim.api.nvim_buf_set_extmark(self.buffer, MARKS, row - 1, column, word)
    end
  end
end

---Puts the text back into a buffer that Neovim has emptied.
function Page:refill()
  ui.fill(self.buffer, self.lines)
end

---@param message string It takes the place of the whole page.
function Page:clear(message)
  self:write({ message })
  self.stretch, self.rows = Page.new(self.buffer).stretch, {}
end

---@private
---@param mark threadkeep.Mark
---@return integer? row
---@return integer? column
function Page:find(mark)
  local section = vim.iter(self.stretch.sections):find(function(candidate)
    return candidate.id == mark.entry_id
  end)
  for index, line in ipairs(mark.word and section.lines or {}) do
    local column = line:find(mark.word, 1, true)
    if column then
      return self.rows[mark.entry_id] + index - 2, column - 1
    end
  end
end

---Puts the current window's cursor on the entry's heading, or on the match if that would be out of sight.
---@param mark threadkeep.Mark
function Page:reveal(mark)
  local heading = self.rows[mark.entry_id]
  if not heading then
    return
  end
  vim.api.nvim_win_set_cursor(0, { heading, 0 })
  vim.cmd('normal! zvzt')
  local row, column = self:find(mark)
  if row and row >= vim.fn.line('w$') and vim.fn.screenpos(0, row, column + 1).row == 0 then
    vim.api.nvim_win_set_cursor(0, { row, column })
    vim.cmd('normal! zvzz')
  end
end

return Page
