<?php
// No payment starts until the stores hold the units.

namespace Tiendas;

use Automattic\WooCommerce\StoreApi\Exceptions\RouteException;

defined('ABSPATH') || exit;

const HOLD_S = 15;  // the connector gives up sooner
const WAS_HELD = '_tiendas_was_held';

/** Why the order cannot go on, as HTML for the shopper. Null if it can. */
function refusal(\WC_Order $order): ?string
{
    $units = [];
    foreach ($order->get_items() as $item) {
        stamp($item);
        $item->save_meta_data();
        if (is_linked($item)) {
            $counted = $item->get_product()->get_stock_managed_by_id();
            $units[$counted] = ($units[$counted] ?? 0) + $item->get_quantity();
        }
    }
    if (!$units) {
        return null;
    }
    if ($order->has_status(['failed', 'checkout-draft'])) {
        $order->update_status('pending');  // or else the connector would take the new hold back
    }
    $earlier = array_diff_key(own_holds(), [$order->get_id() => 1]);
    set_own_holds($earlier + [$order->get_id() => $units]);
    $answer = ask('hold', [
        'order' => describe_order($order),
        'replaces' => array_map(fn ($id) => describe_order(wc_get_order($id)), array_keys($earlier)),
    ], HOLD_S);
    if (is_wp_error($answer)) {
        wc_get_logger()->error('No hold: ' . $answer->get_error_message(), ['source' => 'tiendas']);
        $answer = ['verdict' => 'unsure'];
    } else {
        set_own_holds($answer['verdict'] === 'held' ? [$order->get_id() => $units] : []);
    }
    if ($answer['verdict'] === 'held' || ($answer['verdict'] === 'unsure' && setting('sell_blind') === 'yes')) {
        $order->update_meta_data(WAS_HELD, 'yes');
        $order->save_meta_data();
        return null;
    }
    return esc_html(in_words($answer));
}

function in_words(array $answer): string
{
    if ($answer['verdict'] === 'unsure') {
        return __('Sorry, we cannot check our stock just now. You have not been charged. Please try again in a few minutes.', 'tiendas');
    }
    if ($answer['verdict'] === 'not_sold') {
        return __('Sorry, we cannot sell these items online in these quantities. Please change your cart, or contact us.', 'tiendas');
    }
    $items = wp_sprintf('%l', $answer['items']);
    if ($answer['elsewhere']) {
        /* translators: products, then stores */
        $text = __('Sorry, that store does not have enough of %1$s. You can collect your order at: %2$s.', 'tiendas');
        return sprintf($text, $items, implode(', ', $answer['elsewhere']));
    }
    /* translators: products */
    return sprintf($answer['at_store']
        ? __('Sorry, that store does not have enough of %s. Please change your cart, or how you receive it.', 'tiendas')
        : __('Sorry, we no longer have enough of %s. Please change your cart.', 'tiendas'), $items);
}

/** An order that never reached its payment goes back to being a draft, which WooCommerce clears away. */
function checkout_refusal(\WC_Order $order): ?string
{
    $why = refusal($order);
    if ($why) {
        wc_release_stock_for_order($order);
        wc_release_coupons_for_order($order);
        if (!$order->get_meta(WAS_HELD) && $order->get_cart_hash()) {
            $order->update_status('checkout-draft');
        }
    }
    return $why;
}

add_action('woocommerce_checkout_order_processed', function ($id, $posted, $order) {
    if ($why = checkout_refusal($order)) {
        throw new \Exception($why);
    }
}, 10, 3);

add_action('woocommerce_store_api_checkout_order_processed', function ($order) {
    if ($why = checkout_refusal($order)) {
        throw new RouteException('tiendas_no_hold', $why, 400);
    }
});

// The page that pays for an existing order. The hold decides, as the level may lack its own units.
add_action('woocommerce_before_pay_action', function ($order) {
    if ($why = refusal($order)) {
        wc_add_notice($why, 'error');
    }
});
foreach (['in_stock', 'has_enough_stock'] as $check) {
    add_filter("woocommerce_pay_order_product_$check", fn ($has, $product) => $has || link_of($product) !== '', 10, 2);
}

/** This shopper's unpaid orders, each with its units by the product that counts them. */
function own_holds(): array
{
    $holds = WC()->session ? WC()->session->get('tiendas_holds', []) : [];
    return array_filter($holds, function ($id) {
        $order = wc_get_order($id);
        return $order && $order->has_status(['pending', 'failed', 'checkout-draft']);
    }, ARRAY_FILTER_USE_KEY);
}

function set_own_holds(array $holds): void
{
    if (WC()->session) {
        WC()->session->set('tiendas_holds', $holds);
    }
}

/** The level lacks what she holds herself, and WooCommerce checks her cart against the level. */
function own_units(\WC_Product $product): float
{
    $counted = $product->get_stock_managed_by_id();
    $holds = WC()->session ? WC()->session->get('tiendas_holds', []) : [];
    return array_column($holds, $counted) ? max([0, ...array_column(own_holds(), $counted)]) : 0;
}

foreach (['product', 'product_variation'] as $kind) {
    add_filter("woocommerce_{$kind}_get_stock_quantity", function ($level, $product) {
        $own = own_units($product);
        return $own ? wc_stock_amount($level + $own) : $level;
    }, 10, 2);
}
add_filter('woocommerce_product_is_in_stock', fn ($is, $product) => $is || own_units($product) > 0, 10, 2);
