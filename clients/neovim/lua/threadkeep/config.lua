-- The user's options, and where the binary is.

---@class threadkeep.Options
---@field binary? string The binary, if not $THREADKEEP_BIN, the bundled one, or the one in PATH or ~/.cargo/bin.
---@field db? string The database, if not the user's own.
---@field host? threadkeep.Host The providers and modes that your chat plugin supports.
---@field config? threadkeep.Config The config of new sessions. Without it, `:Threadkeep create` asks.

-- The fields that decide what an agent may do, and where its requests go.
local CONFIRMED = { 'approval', 'sandbox', 'provider', 'baseUrl', 'settings' }

local PLUGIN_FOLDER = vim.fn.fnamemodify(debug.getinfo(1, 'S').source:sub(2), ':p:h:h:h')

local M = {}

---@type threadkeep.Options
M.options = {}

---@param old table?
---@param new table In which `vim.NIL` removes a key.
---@return table
local function merged(old, new)
  local result = vim.tbl_extend('force', old or {}, vim.deepcopy(new))
  for key, value in pairs(result) do
    if value == vim.NIL then
      result[key] = nil
    end
  end
  return result
end

---The user and a chat plugin may both set options, and neither must drop the other's limits by leaving them out.
---@param options threadkeep.Options
function M.add(options)
  local host = type(options.host) == 'table' and merged(M.options.host, options.host) or options.host
  M.options = merged(M.options, vim.tbl_extend('force', options, { host = host }))
end

---A host whose switches need consent to others' changes, unless it has a `confirm` of its own.
---@param host threadkeep.Host?
---@return threadkeep.Host
function M.confirming(host)
  return vim.tbl_extend('keep', host or {}, { confirm = CONFIRMED })
end

---The sidecar keeps the folder that it started in, whatever `:cd` does later. A `$` in a name stays as it is.
---@param path string
---@return string
function M.absolute(path)
  return vim.fs.abspath(vim.fs.normalize(path, { expand_env = false }))
end

---@return string? path
---@return string? problem
function M.find_binary()
  local named = M.options.binary or (vim.env.THREADKEEP_BIN ~= '' and vim.env.THREADKEEP_BIN or nil)
  local name = vim.fn.has('win32') == 1 and 'threadkeep.exe' or 'threadkeep'
  local bundled = vim.fs.joinpath(PLUGIN_FOLDER, 'bin', name)
  for _, candidate in ipairs(named and { named } or { bundled, 'threadkeep', '~/.cargo/bin/' .. name }) do
    local path = vim.fn.exepath(vim.fs.normalize(candidate, { expand_env = false }))
    if path ~= '' then
      return path
    end
  end
  if named then
    local setting = M.options.binary and 'The `binary` option' or '$THREADKEEP_BIN'
    return nil, ('%s names %s, which is not an executable file.'):format(setting, named)
  end
  return nil,
    ('There is no executable %s, and none in PATH or ~/.cargo/bin. See :help threadkeep-binary'):format(bundled)
end

return M
