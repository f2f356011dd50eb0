import { defineDriverCases } from './cases/drivers.ts';
import { useEnvironment } from './cases/environment.ts';
import { defineMcpCases } from './cases/mcp.ts';
import { defineSagaTestCases } from './cases/saga-tests.ts';
import { defineTypeCases } from './cases/types.ts';

const environment = useEnvironment();

describe('a saga test', () => {
  defineSagaTestCases(environment);
  defineDriverCases(environment);
});
describe('kiwi fabric types', () => {
  defineTypeCases(environment);
});
describe('kiwi fabric mcp', () => {
  defineMcpCases(environment);
});
