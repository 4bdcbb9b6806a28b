-- The user's options, and where the binary is.

---@class threadkeep.Options
---@field binary? string The binary, if not $THREADKEEP_BIN or the one in PATH or ~/.cargo/bin.
---@field db? string The database, if not the user's own.
---@field host? threadkeep.Host The providers and modes that your chat plugin supports.
---@field config? threadkeep.Config The config of new sessions. Without it, `:Threadkeep create` asks.

-- The fields that decide what an agent may do, and where its requests go.
local CONFIRMED = { 'approval', 'sandbox', 'provider', 'baseUrl', 'settings' }

local M = {}

---@type threadkeep.Options
M.options = {}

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
  local named = M.options.binary or vim.env.THREADKEEP_BIN
  for _, candidate in ipairs(named and { named } or { 'threadkeep', '~/.cargo/bin/threadkeep' }) do
    local path = vim.fn.exepath(vim.fs.normalize(candidate, { expand_env = false }))
    if path ~= '' then
      return path
    end
  end
  local problem = named and named .. ' is not an executable file.' or 'threadkeep is not in PATH or ~/.cargo/bin.'
  return nil,
    problem .. ' Install it with `cargo install --locked --path .` in a checkout of the Threadkeep repository.'
end

return M
