-- Lua has one empty table for JSON's `[]` and `{}`, and sends it as `[]`. The protocol says where it means `{}`.

local protocol = require('threadkeep.protocol')

---@param owner table
---@param path string[] Keys, in which `*` stands for each key.
---@param depth integer
local function mark(owner, path, depth)
  for _, key in ipairs(path[depth] == '*' and vim.tbl_keys(owner) or { path[depth] }) do
    local value = owner[key]
    if type(value) == 'table' and depth < #path then
      mark(value, path, depth + 1)
    elseif type(value) == 'table' and next(value) == nil then
      owner[key] = vim.empty_dict()
    end
  end
end

---@param method string
---@param params table It is changed in place.
return function(method, params)
  for _, path in ipairs(protocol.object_paths[method] or {}) do
    mark(params, vim.split(path, '.', { plain = true }), 1)
  end
end
