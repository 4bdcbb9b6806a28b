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
table.insert(lines, '  repeatable = {')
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
