export { bindSyntaxTree } from './bind/bind.ts';
export { type BindOptions, type CatalogEntry, isSameName, type SystemView } from './bind/context.ts';
export { PreparedStatement } from './bind/prepared-statement.ts';
export { isSelfContained } from './emit/correlation.ts';
export { emitQuery, emitExpression } from './emit/emit.ts';
export { DEFAULT_LIMITS, type Limits } from './limits.ts';
export { SqlError } from './errors.ts';
export { buildKeySql, unwrapCollationKey } from './semantics/collation.ts';
export { buildComparison, NEGATED_OPERATORS, toLikeOperand } from './semantics/compare.ts';
export { getIntegerValue, getTextValue } from './semantics/literals.ts';
export { listParameterUses, type ParameterUse, parseStatement } from './syntax/parse.ts';
export type { Statement } from './syntax/tree.ts';
export { combineConjuncts, createCall, createLiteral, createPredicate, applyFilter } from './tree/build.ts';
export type * from './tree/nodes.ts';
export {
  toCatalogType,
  createDecimalType,
  getDigitCounts,
  toDuckDbType,
  isApproximate,
  isExact,
  isTemporal,
  MAX_PRECISION,
  PREDICATE,
  type SqlType,
  toSqlType,
} from './tree/types.ts';
export * from './tree/walk.ts';
