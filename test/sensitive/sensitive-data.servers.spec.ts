import { defineErasureTests } from './cases/erasure.ts';
import { useSensitiveDataFixture } from './cases/fixture.ts';
import { defineMaskingTests } from './cases/masking.ts';

const fixture = useSensitiveDataFixture();

describe('sensitive values', () => {
  defineMaskingTests(fixture);
});
describe('erasure', () => {
  defineErasureTests(fixture);
});
