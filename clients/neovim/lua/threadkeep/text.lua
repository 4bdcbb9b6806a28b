-- Makes stored text fit to show.

local TITLE_IN_ROW = 48

local M = {}

---Gives one line without control characters, or the fallback if `value` is null or absent.
---@param value any
---@param fallback string?
---@return string
function M.line(value, fallback)
  return type(value) == 'string' and (value:gsub('%c', ' ')) or fallback or ''
end

---@param content string
---@return string[]
function M.lines(content)
  return vim.split(content:gsub('\r\n', '\n'), '\n', { plain = true })
end

---Joins the parts of a picker's row, leaving out those that are empty, null or false.
---@param parts any[]
---@return string
function M.row(parts)
  local shown = {}
  for index = 1, table.maxn(parts) do
    if M.line(parts[index]) ~= '' then
      table.insert(shown, M.line(parts[index]))
    end
  end
  return table.concat(shown, ' · ')
end

---A project by its folder's name, which leaves room in a row for the rest.
---@param path any
---@return string
function M.folder(path)
  return M.line(path):match('([^/\\]+)[/\\]*$') or M.line(path)
end

---@param time any
---@return string
function M.day(time)
  return M.line(time):sub(1, 10)
end

---@param session threadkeep.Session|threadkeep.Hit
---@return string
function M.title(session)
  return M.line(session.displayTitle, 'Untitled')
end

---A title that leaves room in a picker's row for the rest.
---@param session threadkeep.Session|threadkeep.Hit
---@return string
function M.short_title(session)
  local title = M.title(session)
  return vim.fn.strchars(title) > TITLE_IN_ROW and vim.fn.strcharpart(title, 0, TITLE_IN_ROW - 1) .. '…' or title
end

---Describes a problem of a field, a file or a session.
---@param problem threadkeep.FieldProblem|threadkeep.FileProblem|threadkeep.SessionProblem
---@return string
function M.problem(problem)
  local line = type(problem.line) == 'number' and ':' .. problem.line or ''
  return M.line(('%s%s: %s'):format(problem.field or problem.sessionId or problem.path, line, problem.message))
end

---@param err threadkeep.Error
---@return string
function M.error(err)
  local lines = { M.line(err.message) }
  for _, problem in ipairs(vim.tbl_get(err, 'data', 'problems') or {}) do
    table.insert(lines, '- ' .. M.problem(problem))
  end
  return table.concat(lines, '\n')
end

return M
