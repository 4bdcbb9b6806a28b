-- Writes lua/threadkeep/protocol.lua from protocol/openrpc.json. With --check, fails if that file is stale.
-- Run it as `nvim -l scripts/generate.lua`.

local plugin = vim.fs.dirname(vim.fs.dirname(vim.fs.abspath(arg[0])))
local target = plugin .. '/lua/threadkeep/protocol.lua'
local protocol = vim.json.decode(table.concat(vim.fn.readfile(plugin .. '/../../protocol/openrpc.json')))
local schemas = protocol.components.schemas

local function resolve(schema)
  return schema['$ref'] and schemas[vim.fs.basename(schema['$ref'])] or schema
end

local function options(schema)
  local all = {}
  for _, key in ipairs({ 'allOf', 'oneOf', 'anyOf' }) do
    vim.list_extend(all, schema[key] or {})
  end
  return all
end

local function union(items, describe)
  return table.concat(vim.tbl_map(describe, items), '|')
end

local function annotation(schema)
  if type(schema) ~= 'table' then
    return 'any'
  elseif schema['$ref'] then
    return 'threadkeep.' .. vim.fs.basename(schema['$ref'])
  elseif schema.enum or schema.const then
    return union(schema.enum or { schema.const }, vim.json.encode)
  elseif #options(schema) > 0 then
    return union(options(schema), annotation)
  elseif type(schema.type) == 'table' then
    return union(schema.type, function(one)
      return annotation(vim.tbl_extend('force', schema, { type = one }))
    end)
  elseif schema.type == 'array' then
    local item = annotation(schema.items)
    return (item:find('|') and '(%s)[]' or '%s[]'):format(item)
  elseif schema.type == 'object' then
    return ('table<string, %s>'):format(annotation(schema.additionalProperties))
  end
  return schema.type == 'null' and 'vim.NIL' or schema.type or 'any'
end

-- The variants of an object become one class, in which their own fields are optional.
local function collect_fields(schema, fields, always)
  for name, field in pairs(schema.properties or {}) do
    fields[name] = fields[name] or { types = {} }
    fields[name].required = fields[name].required or (always and vim.list_contains(schema.required or {}, name))
    if not vim.list_contains(fields[name].types, annotation(field)) then
      table.insert(fields[name].types, annotation(field))
    end
  end
  for _, option in ipairs(options(schema)) do
    if option.properties or schema.properties then
      collect_fields(resolve(option), fields, false)
    end
  end
  return fields
end

local lines = { '-- Generated from protocol/openrpc.json by scripts/generate.lua. Do not edit.', '' }

local function declare(name, schema)
  local fields = collect_fields(schema, {}, true)
  if next(fields) then
    table.insert(lines, '---@class threadkeep.' .. name)
    for key, field in vim.spairs(fields) do
      table.insert(
        lines,
        ('---@field %s%s %s'):format(key, field.required and '' or '?', table.concat(field.types, '|'))
      )
    end
  else
    table.insert(lines, ('---@alias threadkeep.%s %s'):format(name, annotation(schema)))
  end
  table.insert(lines, '')
end

local function list_values(name, schema)
  table.insert(lines, ('  %s = {'):format(name))
  for value in annotation(schema):gmatch('"(.-)"') do
    table.insert(lines, ("    '%s',"):format(value))
  end
  table.insert(lines, '  },')
end

-- The schema lets these hold any JSON, but whoever reads them expects an object.
local OBJECTS_BY_CUSTOM = { 'input', 'meta', 'metadata', 'settings' }

-- Notes the JSON types that each path can have. In a path, `*` is any item of a list or any value of a map.
local function collect_types(schema, path, types)
  if type(schema) ~= 'table' then
    return
  end
  schema = resolve(schema)
  types[path] = vim.list_extend(types[path] or {}, type(schema.type) == 'table' and schema.type or { schema.type })
  if vim.list_contains(OBJECTS_BY_CUSTOM, path:match('[^.]*$')) then
    table.insert(types[path], 'object')
  end
  for name, field in pairs(schema.properties or {}) do
    collect_types(field, path .. '.' .. name, types)
  end
  collect_types(schema.items or schema.additionalProperties, path .. '.*', types)
  for _, option in ipairs(options(schema)) do
    collect_types(option, path, types)
  end
end

local function list_object_paths(method)
  local types, paths = {}, {}
  for _, param in ipairs(method.params) do
    collect_types(param.schema, param.name, types)
  end
  for path, allowed in vim.spairs(types) do
    if vim.list_contains(allowed, 'object') and not vim.list_contains(allowed, 'array') then
      table.insert(paths, ("      '%s',"):format(path))
    end
  end
  if #paths > 0 then
    table.insert(lines, ("    ['%s'] = {"):format(method.name))
    vim.list_extend(lines, paths)
    table.insert(lines, '    },')
  end
end

for name, schema in vim.spairs(schemas) do
  declare(name, schema)
end

-- A union with a class for each kind, so that a test of `kind` narrows it.
local details = { '---@alias threadkeep.ErrorDetails' }
for kind, described in vim.spairs(protocol.components.errors) do
  declare('ErrorDetails.' .. kind, described['x-data'])
  table.insert(details, '---| threadkeep.ErrorDetails.' .. kind)
end
vim.list_extend(lines, details)
table.insert(lines, '')

table.insert(lines, '---@alias threadkeep.Method')
for _, method in ipairs(protocol.methods) do
  table.insert(lines, ("---| '%s' # %s"):format(method.name, method.summary))
end

vim.list_extend(lines, { '', 'return {', ('  version = %d,'):format(protocol.info.version) })
list_values('formats', schemas.Format)
list_values('config_fields', schemas.ConfigField)
list_values('approvals', schemas.Approval)
list_values('sandboxes', schemas.Sandbox)
table.insert(lines, '  object_paths = {')
for _, method in ipairs(protocol.methods) do
  list_object_paths(method)
end
vim.list_extend(lines, { '  },', '  repeatable = {' })
for _, method in ipairs(protocol.methods) do
  if method['x-repeatable'] then
    table.insert(lines, ("    ['%s'] = true,"):format(method.name))
  end
end
vim.list_extend(lines, { '  },', '}' })

if arg[1] ~= '--check' then
  vim.fn.writefile(lines, target)
elseif not vim.deep_equal(lines, vim.fn.readfile(target)) then
  error('protocol.lua is stale: run `nvim -l clients/neovim/scripts/generate.lua`', 0)
end
