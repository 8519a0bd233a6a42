/** A service for many tenants, written as teams write them. It binds no route and wraps no DataSource. */
package example.shop;
