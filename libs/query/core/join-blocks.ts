import { type ColumnRef, type Expression, getOutputColumns, type Relation } from '#tsql';
import type { PushedRelation } from './pushed-relation.ts';

/** A flattened tree of joins and filters: `members` are joined from left to right, and then `conjuncts` are applied. */
export interface JoinBlock {
  readonly members: readonly JoinMember[];
  readonly conjuncts: readonly Expression[];
}

export interface JoinMember {
  readonly input: Relation | PushedRelation;
  /** The conjuncts of a left join. Absent for a cross join. */
  readonly on?: readonly Expression[];
}

export type PushedMember = JoinMember & { readonly input: PushedRelation };

export function isPushedMember(member: JoinMember): member is PushedMember {
  return member.input.kind === 'remote';
}

export function getMemberColumns({ input }: JoinMember): readonly ColumnRef[] {
  return input.kind === 'remote' ? input.columns : getOutputColumns(input);
}
