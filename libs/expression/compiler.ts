import type { ASTNode } from '@marcbachmann/cel-js';
import { Failure, throwFailure } from './errors.ts';
import type { Evaluation, Evaluator, VariableUse } from './evaluation.ts';
import { bindFunction } from './functions/functions.ts';
import { WorkBudget } from './limits.ts';
import { buildLogicalOperator, COMPREHENSIONS } from './macros.ts';
import { parseDecimal, toJsonNumber } from './numbers.ts';
import { BINARY_OPERATORS, findMember, negateValue, requireBool, toMapKey } from './operators.ts';
import { getTypeName, Optional, type Value } from './values.ts';

type NodeOf<Operator extends ASTNode['op']> = Extract<ASTNode, { op: Operator }>;
type AccessNode = NodeOf<'.' | '.?' | '[]' | '[?]'>;

const MISSING_VALUE_HINT = 'Test a value that may be missing with has(a.b), or write a.?b.orValue(DEFAULT).';

/**
 * Turns the syntax tree of cel-js into closures. The evaluator of cel-js is not used: its overloads for doubles and
 * integers cannot be replaced by exact ones, and it cannot count work.
 */
export class Compiler {
  readonly variableUses: VariableUse[] = [];
  /** The variables that the enclosing macros bind, outermost first. */
  private readonly localNames: string[] = [];

  compileNode(node: ASTNode): Evaluator {
    const evaluate = this.compileOperation(node);
    const { start: offset } = node;
    return (evaluation) => {
      try {
        evaluation.budget.charge(1);
        return evaluate(evaluation);
      } catch (error) {
        if (error instanceof Failure) error.offset ??= offset;
        // Rethrowing costs more than evaluating a node.
        evaluation.budget.usedUnits += 100;
        throw error;
      }
    };
  }

  compileCondition(node: ASTNode): Evaluator {
    const evaluate = this.compileNode(node);
    const { start: offset } = node;
    return (evaluation) => requireBool(evaluate(evaluation), offset);
  }

  private compileOperation(node: ASTNode): Evaluator {
    switch (node.op) {
      case 'value': {
        const value = readLiteral(node);
        return () => value;
      }
      case 'id':
      case '.':
      case '.?':
      case '[]':
      case '[?]':
        return this.compileAccess(node, false);
      case 'call':
        return this.compileCall(node.args[0], node.args[1], node.start);
      case 'rcall':
        return this.compileMethodCall(node);
      case 'list': {
        const items = node.args.map((item) => this.compileNode(item));
        return (evaluation) => items.map((item) => item(evaluation));
      }
      case 'map': {
        const entries = node.args.map(([key, value]) => [this.compileNode(key), this.compileNode(value)] as const);
        return (evaluation) => {
          evaluation.budget.charge(16 * entries.length);
          return Object.fromEntries(
            entries.map(([key, value]) => [toMapKey(key(evaluation), evaluation.budget), value(evaluation)]),
          );
        };
      }
      case '?:': {
        const condition = this.compileCondition(node.args[0]);
        const [whenTrue, whenFalse] = [this.compileNode(node.args[1]), this.compileNode(node.args[2])];
        return (evaluation) => (condition(evaluation) ? whenTrue : whenFalse)(evaluation);
      }
      case '||':
      case '&&':
        return buildLogicalOperator(
          this.compileCondition(node.args[0]),
          this.compileCondition(node.args[1]),
          node.op === '||',
        );
      case '!_': {
        const operand = this.compileCondition(node.args);
        return (evaluation) => !operand(evaluation);
      }
      case '-_': {
        const operand = this.compileNode(node.args);
        return (evaluation) => negateValue(operand(evaluation), evaluation.budget);
      }
      default: {
        const applyOperator = BINARY_OPERATORS[node.op];
        const [left, right] = [this.compileNode(node.args[0]), this.compileNode(node.args[1])];
        return (evaluation) => applyOperator(left(evaluation), right(evaluation), evaluation.budget);
      }
    }
  }

  /** Compiles a chain of member accesses. If any of them is optional, a missing member anywhere gives no value. */
  private compileAccess(node: AccessNode | NodeOf<'id'>, isPresenceTest: boolean): Evaluator {
    const accesses: AccessNode[] = [];
    let root: ASTNode = node;
    for (; isAccess(root); root = root.args[0]) accesses.unshift(root);
    const isOptional = isPresenceTest || accesses.some(({ op }) => op.includes('?'));
    let readRoot: (evaluation: Evaluation) => Value | undefined;
    if (root.op !== 'id') {
      readRoot = this.compileNode(root);
    } else if (this.localNames.includes(root.args)) {
      const localIndex = this.localNames.lastIndexOf(root.args);
      readRoot = ({ localValues }) => localValues[localIndex];
    } else {
      const path: string[] = [];
      for (let key; (key = accesses[0] && getConstantKey(accesses[0])) !== undefined; accesses.shift()) path.push(key);
      readRoot = this.compileVariable({ name: root.args, path, offset: root.start, isOptional });
    }
    const members = accesses.map((access) => {
      const [, key] = access.args;
      return {
        readKey: typeof key === 'string' ? (): Value => key : this.compileNode(key),
        description: getConstantKey(access) === undefined ? 'member with that key' : `"${getConstantKey(access)}"`,
        offset: typeof key === 'string' ? access.pos : key.start,
      };
    });
    return (evaluation) => {
      let value = readRoot(evaluation);
      let returnsOptional = isOptional;
      for (const { readKey, description, offset } of members) {
        if (value instanceof Optional) [value, returnsOptional] = [value.value, true];
        if (value === undefined) break;
        evaluation.budget.charge(1);
        const member = findMember(value, readKey(evaluation), evaluation.budget);
        if (member === undefined && !returnsOptional)
          throwFailure(`The ${getTypeName(value)} has no ${description}.`, offset, MISSING_VALUE_HINT);
        value = member;
      }
      if (isPresenceTest) return value !== undefined;
      return returnsOptional ? new Optional(value) : value!;
    };
  }

  private compileVariable(use: VariableUse): (evaluation: Evaluation) => Value | undefined {
    const useIndex = this.variableUses.push(use) - 1;
    const detail = `"${[use.name, ...use.path].join('.')}" has no value.`;
    return ({ variableValues, readVariable, budget }) => {
      if (!(useIndex in variableValues)) variableValues[useIndex] = readVariable(use, budget);
      const value = variableValues[useIndex];
      if (value !== undefined || use.isOptional) return value;
      throw new Failure(detail, 'INVALID_REFERENCE', use.offset, MISSING_VALUE_HINT);
    };
  }

  private compileCall(name: string, argumentNodes: readonly ASTNode[], offset: number): Evaluator {
    if (name === 'has') {
      const [member] = argumentNodes;
      if (argumentNodes.length === 1 && isAccess(member!)) return this.compileAccess(member, true);
      throwFailure('has() takes one member access, as in has(a.b).', offset);
    }
    const callFunction = bindFunction(name, argumentNodes.length, offset);
    const argumentEvaluators = argumentNodes.map((argument) => this.compileNode(argument));
    return (evaluation) =>
      callFunction(
        argumentEvaluators.map((evaluate) => evaluate(evaluation)),
        evaluation.budget,
      );
  }

  private compileMethodCall({ args: [name, receiver, argumentNodes], input }: NodeOf<'rcall'>): Evaluator {
    const offset = input.indexOf(name, receiver.end);
    const [first, second, third] = argumentNodes;
    const localIndex = this.localNames.length;
    const buildComprehension = COMPREHENSIONS.get(name);
    if (buildComprehension) {
      if (!second || argumentNodes.length > (name === 'map' ? 3 : 2))
        throwFailure(`${name}() takes a variable and an expression, as in list.${name}(x, x > 0).`, offset);
      const range = this.compileNode(receiver);
      return this.withLocalVariable(first!, () =>
        buildComprehension({
          range,
          localIndex,
          filter: third && this.compileCondition(second),
          body: name === 'map' ? this.compileNode(third ?? second) : this.compileCondition(second),
        }),
      );
    }
    if (name === 'bind' && receiver.op === 'id' && receiver.args === 'cel' && argumentNodes.length === 3) {
      const initializer = this.compileNode(second!);
      const body = this.withLocalVariable(first!, () => this.compileNode(third!));
      return (evaluation) => {
        evaluation.localValues[localIndex] = initializer(evaluation);
        return body(evaluation);
      };
    }
    if ((name === 'or' || name === 'orValue') && argumentNodes.length === 1) {
      const [readOptional, readDefault] = [this.compileNode(receiver), this.compileNode(first!)];
      return (evaluation) => {
        const optional = readOptional(evaluation);
        if (!(optional instanceof Optional))
          throwFailure(`${name}() applies to an optional, such as a.?b, not to ${getTypeName(optional)}.`, offset);
        if (optional.value === undefined) return readDefault(evaluation);
        return name === 'or' ? optional : optional.value;
      };
    }
    return this.compileCall(name, [receiver, ...argumentNodes], offset);
  }

  private withLocalVariable(variable: ASTNode, compile: () => Evaluator): Evaluator {
    if (variable.op !== 'id') throwFailure('Expected the name of a variable.', variable.start);
    this.localNames.push(variable.args);
    const evaluate = compile();
    this.localNames.pop();
    return evaluate;
  }
}

function isAccess(node: ASTNode): node is AccessNode {
  return node.op === '.' || node.op === '.?' || node.op === '[]' || node.op === '[?]';
}

function getConstantKey({ args: [, key] }: AccessNode): string | undefined {
  if (typeof key === 'string') return key;
  return key.op === 'value' && (typeof key.args === 'string' || typeof key.args === 'bigint')
    ? String(key.args)
    : undefined;
}

function readLiteral({ args: value, input, start, end }: NodeOf<'value'>): Value {
  if (value === null || typeof value === 'string' || typeof value === 'boolean') return value;
  if (!/\d/.test(input[start]!)) throwFailure('Bytes are not supported.', start);
  // cel-js has rounded a literal with a fraction to a double, so its text is parsed again.
  const text = input.slice(start, end).replace(/u$/i, '');
  const budget = new WorkBudget();
  try {
    const decimal = parseDecimal(typeof value === 'number' ? text : String(BigInt(text)), budget);
    return decimal.isInteger() ? toJsonNumber(decimal, budget) : decimal;
  } catch (error) {
    return throwFailure((error as Failure).detail, start);
  }
}
