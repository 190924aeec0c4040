<?php
// A linked product's level comes from the stores, with every order already taken off. So
// WooCommerce must neither set aside, nor deduct, nor put back any of it.

namespace Tiendas;

defined('ABSPATH') || exit;

function link_of($product): string
{
    return $product ? (string) get_post_meta($product->get_id(), LINK, true) : '';
}

/** An item keeps the link that it was sold under, whatever becomes of its product. */
function stamp(\WC_Order_Item_Product $item): void
{
    $link = link_of($item->get_product());
    if ($link === '') {
        $item->delete_meta_data(LINK);
    } else {
        $item->update_meta_data(LINK, $link);
    }
}

function is_linked($item): bool
{
    return $item->get_meta(LINK) !== '';
}

add_action('woocommerce_before_order_item_object_save', function ($item) {
    $is_other_product = array_intersect_key($item->get_changes(), ['product_id' => 1, 'variation_id' => 1]);
    if ($item instanceof \WC_Order_Item_Product && (!$item->get_id() || $is_other_product)) {
        stamp($item);
    }
});
add_action('woocommerce_after_product_object_save', fn ($product) => mention('products', $product->get_id()));
add_filter('woocommerce_hidden_order_itemmeta', fn ($keys) => array_merge($keys, [LINK, STORE]));

/**
 * WooCommerce can be told to skip a whole order, but not one item. It reads the items straight
 * after each of these two filters, so the linked ones are left out of that one reading. What it
 * never deducted, it does not put back on a cancel or a refund.
 */
function hide_linked_items_once($goes_on)
{
    $hide = function ($items) use (&$hide) {
        remove_filter('woocommerce_order_get_items', $hide, PHP_INT_MAX);
        return array_filter($items, fn ($item) => !is_linked($item));
    };
    if ($goes_on) {
        add_filter('woocommerce_order_get_items', $hide, PHP_INT_MAX);
    }
    return $goes_on;
}

add_filter('woocommerce_can_reduce_order_stock', __NAMESPACE__ . '\hide_linked_items_once', PHP_INT_MAX);
add_filter('woocommerce_order_hold_stock_minutes', __NAMESPACE__ . '\hide_linked_items_once', PHP_INT_MAX);
add_filter('woocommerce_prevent_adjust_line_item_product_stock', fn ($no, $item) => $no || is_linked($item), 10, 2);
