import { suggestClosestName } from '#errors';

it('suggests the nearest name, in any letter case', () => {
  expect(suggestClosestName('DEPENDSON', ['id', 'dependsOn'])).toBe('Did you mean "dependsOn"?');
  expect(suggestClosestName('ordrs', ['order_lines', 'orders'])).toBe('Did you mean "orders"?');
});

it('suggests nothing when no name is near', () => {
  expect(suggestClosestName('shipments', ['orders'])).toBeUndefined();
});
