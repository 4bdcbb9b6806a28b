-- Messages, pickers and read-only buffers.

local config = require('threadkeep.config')
local text = require('threadkeep.text')

local M = {}

---@param message string
---@param level integer?
function M.notify(message, level)
  vim.notify(message, level or vim.log.levels.INFO, { title = 'Threadkeep' })
end

---@param result { warnings: threadkeep.Warning[]? }
function M.show_warnings(result)
  for _, warning in ipairs(result.warnings or {}) do
    M.notify(text.line(warning.message), vim.log.levels.WARN)
  end
end

---An error's words, with the option to look at if one may be its cause.
---@param err threadkeep.Error
---@return string
function M.explain(err)
  if err.data.kind == 'storage' and config.options.db then
    return ('%s\nThe `db` option of setup() is %s.'):format(text.error(err), config.options.db)
  end
  return text.error(err)
end

---Makes a callback that shows an error, and passes a result on.
---@param on_result fun(result: any)
---@return threadkeep.Callback
function M.or_report(on_result)
  return function(err, result)
    if err then
      M.notify(M.explain(err), vim.log.levels.ERROR)
    else
      on_result(result)
    end
  end
end

---A scratch buffer for other people's text, which must not set options.
---@return integer
function M.text_buffer()
  local buffer = vim.api.nvim_create_buf(false, true)
  vim.bo[buffer].modeline = false
  vim.bo[buffer].bufhidden = 'wipe'
  vim.bo[buffer].undolevels = -1
  return buffer
end

---Replaces a buffer's lines, and leaves it read-only.
---@param buffer integer
---@param lines string[]
function M.fill(buffer, lines)
  vim.bo[buffer].modifiable = true
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, lines)
  vim.bo[buffer].modifiable = false
end

---Shows long text in a split, as plain text.
---@param content string
function M.show_text(content)
  local buffer = M.text_buffer()
  M.fill(buffer, text.lines(content))
  vim.wo[vim.api.nvim_open_win(buffer, true, { split = 'below' })].wrap = true
end

---@generic T
---@param items T[]
---@param options { prompt: string, kind: string, format_item: fun(item: T): string }
---@param on_choice fun(item: T)
function M.pick(items, options, on_choice)
  if #items == 0 then
    return M.notify(options.prompt .. ': none found')
  end
  vim.ui.select(items, options, function(item)
    if item then
      on_choice(item)
    end
  end)
end

---@class threadkeep.Choice
---@field label string
---@field act fun()

---@param prompt string
---@param kind string
---@param choices threadkeep.Choice[]
function M.offer(prompt, kind, choices)
  local function label(choice)
    return choice.label
  end
  M.pick(choices, { prompt = prompt, kind = kind, format_item = label }, function(choice)
    choice.act()
  end)
end

return M
