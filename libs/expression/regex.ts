import { throwFailure } from './errors.ts';
import type { WorkBudget } from './limits.ts';

// `RegExp` backtracks, so its time can be exponential. Here it matches only single characters and assertions, and a
// Thompson automaton does the rest, in time proportional to the pattern's size times the text's length.

/** A node of the automaton. Without a `test`, it leads to all of `next` unconditionally. */
interface State {
  readonly test?: RegExp;
  readonly isAssertion?: boolean;
  readonly next: State[];
  visitedOffset?: number;
}

/** Builds the states of a part of the pattern, which continue at `next`. */
type Fragment = (next: State) => State;

const MAX_PATTERN_LENGTH = 1000;
const UNITS_PER_TEST_COMPILATION = 500;
const UNITS_PER_UNICODE_PROPERTY = 50_000;
const TOKEN =
  /\((?:\?:|\?P?<\w+>)?|\[(?:\\.|[^\]\\])*\]|\\(?:[pPu]\{[^}]*\}|x\w{2}|u\w{4}|.)|(?:[*+?]|\{\d+(?:,\d*)?\})\??|./gsu;
const QUANTIFIER = /^(?:([*+?])|\{(\d+)(,(\d*))?\})\??$/;
const ASSERTIONS = new Set(['^', '$', '\\b', '\\B']);

/** The tests that have been charged to each budget, by flags and source. */
const testsByBudget = new WeakMap<WorkBudget, Map<string, RegExp>>();

/** Whether `pattern` matches any part of `text`. */
export function matchesPattern(text: string, pattern: string, budget: WorkBudget): boolean {
  if (pattern.length > MAX_PATTERN_LENGTH) throwFailure(`The pattern exceeds ${MAX_PATTERN_LENGTH} characters.`);
  budget.charge(20 + 10 * pattern.length);
  const accepting: State = { next: [] };
  const start = new PatternParser(pattern, budget).parsePattern()(accepting);
  let pendingStates: State[] = [];
  for (let offset = 0; offset <= text.length; offset += text.codePointAt(offset)! > 0xffff ? 2 : 1) {
    const nextStates: State[] = [];
    for (let state: State | undefined = start; state; state = pendingStates.pop()) {
      budget.charge(2);
      if (state === accepting) return true;
      if (state.visitedOffset === offset) continue;
      state.visitedOffset = offset;
      if (state.test) state.test.lastIndex = offset;
      if (state.test?.test(text) === false) continue;
      for (const next of state.next) (state.test && !state.isAssertion ? nextStates : pendingStates).push(next);
    }
    pendingStates = nextStates;
  }
  return false;
}

function throwInvalidPattern(): never {
  const hint = 'Backreferences and lookaround are not supported.';
  return throwFailure('The pattern is not a valid regular expression.', undefined, hint);
}

class PatternParser {
  private readonly flags: string;
  /** In reverse order. */
  private readonly tokens: string[];

  constructor(
    pattern: string,
    private readonly budget: WorkBudget,
  ) {
    const [prefix = '', flags = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
    this.flags = `${flags}uy`;
    this.tokens = (pattern.slice(prefix.length).match(TOKEN) ?? []).reverse();
  }

  parsePattern(): Fragment {
    const fragment = this.parseAlternatives();
    return this.tokens.length === 0 ? fragment : throwInvalidPattern();
  }

  private parseAlternatives(): Fragment {
    const alternatives: Fragment[][] = [[]];
    while (this.tokens.length > 0 && this.tokens.at(-1) !== ')') {
      const token = this.tokens.pop()!;
      if (token === '|') alternatives.push([]);
      else alternatives.at(-1)!.push(this.parseQuantifier(this.parseAtom(token)));
    }
    return (next) => {
      this.budget.charge(4 * alternatives.length);
      return { next: alternatives.map((sequence) => sequence.reduceRight((state, build) => build(state), next)) };
    };
  }

  private parseAtom(token: string): Fragment {
    if (token.startsWith('(')) {
      const group = this.parseAlternatives();
      return this.tokens.pop() === ')' ? group : throwInvalidPattern();
    }
    const test = this.compileTest(token);
    return (next) => {
      this.budget.charge(4);
      return { test, isAssertion: ASSERTIONS.has(token), next: [next] };
    };
  }

  private compileTest(token: string): RegExp {
    const tests = testsByBudget.getOrInsertComputed(this.budget, () => new Map());
    return tests.getOrInsertComputed(`${this.flags}/${token}`, () => {
      const propertyCount = token.match(/\\p/gi)?.length ?? 0;
      this.budget.charge(UNITS_PER_TEST_COMPILATION * token.length + UNITS_PER_UNICODE_PROPERTY * propertyCount);
      // RE2 lets any punctuation be escaped, and the `u` flag does not.
      const source = token.replaceAll(/\\(.)/gs, (escape, character: string) =>
        /[ -/:-@[-`{-~]/.test(character) ? `\\x${character.charCodeAt(0).toString(16)}` : escape,
      );
      try {
        return new RegExp(source, this.flags);
      } catch {
        return throwInvalidPattern();
      }
    });
  }

  private parseQuantifier(atom: Fragment): Fragment {
    const match = QUANTIFIER.exec(this.tokens.at(-1) ?? '');
    if (!match) return atom;
    this.tokens.pop();
    const [, symbol, minText, comma, maxText] = match;
    const minCount = Number(minText ?? symbol === '+');
    const maxCount = symbol === '?' ? 1 : symbol || maxText === '' ? Infinity : Number(comma ? maxText : minText);
    if (maxCount < minCount) throwInvalidPattern();
    return (next) => {
      let state = next;
      if (maxCount === Infinity) {
        state = { next: [next] };
        state.next.push(atom(state));
      } else {
        for (let count = minCount; count < maxCount; count++) state = { next: [atom(state), next] };
      }
      for (let count = 0; count < minCount; count++) state = atom(state);
      this.budget.charge(1);
      return state;
    };
  }
}
